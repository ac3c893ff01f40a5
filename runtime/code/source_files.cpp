#include "runtime/code/source_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cctype>
#include <set>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "record/folder/run_folder.hpp"
#include "runtime/code/file_kinds.hpp"

namespace berth::runtime {
namespace {

constexpr std::size_t bytes_a_read = 1U << 20U;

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
    return line.starts_with("import ") || line.starts_with("from ") ||
           std::ranges::any_of(signs, [&](auto sign) { return line.find(sign) != line.npos; });
}

}  // namespace

std::vector<std::string> mentions_in(std::string_view text) {
    std::set<std::string> names;
    for (const std::string_view whole : split(text, "\n")) {
        const std::string_view line = trim(whole);
        if (line.starts_with('#')) continue;
        const bool is_import = loads_code(line);
        const bool names_settings = line.find("config_name") != std::string_view::npos;
        const bool writes = speaks_of_output(line) || is_among('>', line);
        for (const std::string_view word : path_like_words(line)) {
            if (names_settings) names.insert(std::string(word) + ".yaml");
            if (is_import) {
                for (const std::string_view part : split(word, "./")) names.emplace(part);
            }
            if (!writes && (is_source_file(word) || is_settings_file(word))) {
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
