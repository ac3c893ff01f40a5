#include "runtime/code/source_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "record/folder/run_folder.hpp"
#include "runtime/code/file_kinds.hpp"

namespace berth::runtime {
namespace {

constexpr std::size_t bytes_a_read = 1U << 20U;

/// A longer line holds data.
constexpr std::size_t longest_line_of_code = 4096;

/// Some file systems keep times to the second.
constexpr Seconds coarsest_file_time = 2;

Words path_like_words(std::string_view line) {
    const auto is_of_a_path = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter >= 0x80 ||
               is_among(static_cast<char>(letter), "_-./");
    };
    Words words;
    for (const char* end = line.data(); end != line.data() + line.size();) {
        const char* begin = std::find_if(end, line.data() + line.size(), is_of_a_path);
        end = std::find_if_not(begin, line.data() + line.size(), is_of_a_path);
        if (begin != end) words.emplace_back(begin, end);
    }
    return words;
}

bool loads_code(std::string_view line) {
    static const Words signs = split(
        "import_module|__import__|sys.path|PYTHONPATH|_target_|class_path|config_path| -m ", "|");
    return line.starts_with("import ") || line.starts_with("from ") || line.starts_with("cd ") ||
           std::ranges::any_of(
               signs, [&](auto sign) { return line.find(sign) != std::string_view::npos; });
}

/// Whether the line writes that file. `before` runs from the word before it. A command has outputs
/// and inputs side by side, whereas a call that names settings mostly has no other file.
bool is_written(std::string_view file, std::string_view before, std::string_view line) {
    if (speaks_of_output(before) || is_among('>', before)) return true;
    if (is_source_file(file)) {
        return line.starts_with("cp ") || line.find("copy") != std::string_view::npos;
    }
    return is_among('(', line) && speaks_of_output(line);
}

}  // namespace

std::vector<std::string> mentions_in(std::string_view text) {
    std::set<std::string> names;
    for (const std::string_view whole : split(text, "\n")) {
        const std::string_view line = trim(whole);
        if (line.starts_with('#') || line.size() > longest_line_of_code) continue;
        const bool is_import = loads_code(line);
        const bool names_settings = line.find("config_name") != std::string_view::npos;
        const char* previous = line.data();
        for (const std::string_view word : path_like_words(line)) {
            if (names_settings) names.insert(std::string(word) + ".yaml");
            if (is_import) {
                for (const std::string_view part : split(word, "./")) names.emplace(part);
            }
            const std::string_view before(std::exchange(previous, word.data()), word.data());
            if ((is_source_file(word) || is_settings_file(word)) &&
                !is_written(word, before, line)) {
                for (const std::string_view part : split(word, "/")) names.emplace(part);
            }
        }
    }
    return {names.begin(), names.end()};
}

const SourceFile* SourceFiles::at(const std::filesystem::path& path) {
    struct stat status{};
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return nullptr;
    const std::array<std::int64_t, 4> stamp{status.st_size,
                                            static_cast<std::int64_t>(status.st_ino),
                                            status.st_ctim.tv_sec, status.st_ctim.tv_nsec};
    Known& known = known_[path];
    if (known.is_settled && known.stamp == stamp) return &known.file;

    const Descriptor source = Descriptor::try_open(path, O_RDONLY | O_NONBLOCK);
    if (!source) return nullptr;
    SourceFile file{.bytes = static_cast<std::uint64_t>(status.st_size),
                    .changed_at = static_cast<double>(status.st_ctim.tv_sec) +
                                  1e-9 * static_cast<double>(status.st_ctim.tv_nsec)};
    const bool is_settled = Clock().now() > file.changed_at + coarsest_file_time;
    if (file.bytes > most_code_bytes) {
        file.hash = record::stable_hash(fmt::format("{} {}", file.bytes, status.st_mtim.tv_sec));
    }
    for (std::uint64_t done = 0; done < file.bytes && file.bytes <= most_code_bytes;
         done += bytes_a_read) {
        const std::string part =
            source.read(std::min<std::uint64_t>(bytes_a_read, file.bytes - done));
        if (done == 0 && !is_among('\0', part)) file.mentions = mentions_in(part);
        file.hash = record::stable_hash(fmt::format("{} {}", file.hash, record::stable_hash(part)));
    }
    known = {stamp, is_settled, std::move(file)};
    return &known.file;
}

}  // namespace berth::runtime
