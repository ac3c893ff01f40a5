#include "runtime/devices/sysfs.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>

#include <fmt/format.h>

#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace berth::runtime {

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder,
                                              std::string_view prefix) {
    std::vector<std::filesystem::path> entries;
    std::error_code error;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
        if (entry->path().filename().string().starts_with(prefix)) entries.push_back(entry->path());
    }
    std::ranges::sort(entries, {}, [](const std::filesystem::path& path) {
        return std::pair(path.native().size(), path.native());
    });
    return entries;
}

std::string text_in(const std::filesystem::path& file) {
    return std::string(trim(read_system_file(file).value_or("")));
}

Answer number_in(const std::filesystem::path& file) {
    const std::optional<std::string> text = read_system_file(file);
    if (!text) {
        const std::string cause = std::generic_category().message(errno);
        return {.failure = fmt::format("cannot open {}: {}", file.string(), cause)};
    }
    const std::vector<std::string_view> words = split(*text);
    const auto number = words.empty() ? std::nullopt : to_integer(words.front());
    if (!number) return {.failure = fmt::format("{} gives no number", file.string())};
    return {.value = number};
}

}  // namespace berth::runtime
