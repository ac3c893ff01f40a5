#include "base/text.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <memory>

#include <fmt/format.h>

namespace berth::inline base {
namespace {

template <typename Number>
std::optional<Number> to_number(std::string_view text) {
    if (text.starts_with('+')) text.remove_prefix(1);
    Number value{};
    const char* const end = std::to_address(text.end());
    const auto result = std::from_chars(std::to_address(text.begin()), end, value);
    if (result.ec != std::errc{} || result.ptr != end) return std::nullopt;
    return value;
}

}  // namespace

std::string_view trim(std::string_view text) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(blanks)));
    return text.substr(0, text.find_last_not_of(blanks) + 1);
}

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& letter : lower) {
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
    return lower;
}

Words split(std::string_view text, std::string_view separators) {
    Words parts;
    for (std::size_t start = 0; start < text.size();) {
        const std::size_t end = std::min(text.size(), text.find_first_of(separators, start));
        if (end > start) parts.push_back(text.substr(start, end - start));
        start = end + 1;
    }
    return parts;
}

bool is_listed(std::string_view word, const Words& list) {
    return std::ranges::find(list, word) != list.end();
}

bool is_listed(std::string_view word, std::string_view list) {
    return is_listed(word, split(list));
}

std::optional<double> to_double(std::string_view text) {
    return to_number<double>(text);
}

std::optional<long long> to_integer(std::string_view text) {
    return to_number<long long>(text);
}

std::string counted(std::size_t count, std::string_view noun) {
    return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

std::string shell_quote(std::string_view text) {
    const auto is_plain = [](char letter) {
        return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
               is_among(letter, "_-+=.,:/@%");
    };
    if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
    std::string quoted = "'";
    for (const char letter : text) quoted += letter == '\'' ? R"('\'')" : std::string(1, letter);
    return quoted + "'";
}

std::string number_ranges(const std::vector<int>& sorted) {
    std::string text;
    for (std::size_t first = 0, last = 0; first < sorted.size(); first = ++last) {
        while (last + 1 < sorted.size() && sorted[last + 1] == sorted[last] + 1) ++last;
        text += fmt::format("{}{}", text.empty() ? "" : ",", sorted[first]);
        if (last > first) text += fmt::format("-{}", sorted[last]);
    }
    return text;
}

}  // namespace berth::inline base
