#include "record/folder/run_folder.hpp"

#include <cctype>
#include <cstdint>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace berth::record {
namespace {

/// File systems allow 255 bytes.
constexpr std::size_t longest_name = 200;

}  // namespace

std::uint64_t stable_hash(std::string_view text) {
    std::uint64_t hash = 0xCBF29CE484222325;
    for (const char letter : text) {
        hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001B3;
    }
    return hash;
}

std::filesystem::path RunFolder::log_stem(std::string_view job_folder, int attempt,
                                          std::size_t rank) const {
    return logs() / job_folder / fmt::format("attempt-{}.rank-{}", attempt, rank);
}

void RunFolder::require_unused() const {
    std::error_code unreadable;
    if (exists(root, unreadable) && !is_directory(root, unreadable)) {
        throw InputError(fmt::format("{}: is a file; give --out a folder", root.string()));
    }
    if (!holds_a_run()) return;
    throw InputError(fmt::format(
        "{}: --out already holds a run; add --resume to go on with it, or name another folder",
        root.string()));
}

bool RunFolder::holds_a_run() const {
    std::error_code unreadable;
    return exists(journal(), unreadable) || exists(record(), unreadable);
}

std::string folder_name(std::string_view text) {
    std::string name;
    for (const char letter : text) {
        const auto byte = static_cast<unsigned char>(letter);
        const bool continues_a_character = (byte & 0xC0U) == 0x80U;
        if (name.size() >= longest_name && !continues_a_character) {
            return fmt::format("{}~{:016x}", name, stable_hash(text));
        }
        const bool plain = std::isalnum(byte) != 0 || byte >= 0x80 || letter == '_' ||
                           (!name.empty() && is_among(letter, "-.,=+"));
        name += plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
    }
    return name;
}

}  // namespace berth::record
