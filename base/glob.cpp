#include "base/glob.hpp"

#include <glob.h>

#include "base/text.hpp"

namespace berth::inline base {

std::string literal_in_glob(std::string_view text) {
    std::string pattern;
    for (const char letter : text) {
        if (is_among(letter, "*?[]\\")) pattern += '\\';
        pattern += letter;
    }
    return pattern;
}

std::vector<std::filesystem::path> paths_matching(const std::string& pattern) {
    constexpr int most_levels = 4;
    const std::size_t stars = pattern.find("**/");
    const bool is_deep = stars != std::string::npos;
    std::string expanded = is_deep ? std::string(pattern).erase(stars, 3) : pattern;
    std::vector<std::filesystem::path> paths;
    for (int level = 0; level <= (is_deep ? most_levels : 0); ++level) {
        if (level > 0) expanded.insert(stars, "*/");
        glob_t found{};
        if (glob(expanded.c_str(), GLOB_NOSORT, nullptr, &found) == 0) {
            paths.insert(paths.end(), found.gl_pathv, found.gl_pathv + found.gl_pathc);
        }
        globfree(&found);
    }
    return paths;
}

}  // namespace berth::inline base
