#include "base/text.hpp"

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>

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

/// The length of the character at the start of `bytes`; 0 if it is not valid UTF-8.
std::size_t character_length(std::string_view bytes) {
    const auto lead = static_cast<unsigned char>(bytes.front());
    const auto length = static_cast<std::size_t>(std::countl_one(lead));
    if (length == 0) return 1;
    if (length == 1 || length > 4 || length > bytes.size()) return 0;
    char32_t code = lead & (0xFFU >> length);
    for (const char next : bytes.substr(1, length - 1)) {
        const auto byte = static_cast<unsigned char>(next);
        if (std::countl_one(byte) != 1) return 0;
        code = (code << 6U) | (byte & 0x3FU);
    }
    const bool overlong =
        code < 0x80 || (length > 2 && code < 0x800) || (length > 3 && code < 0x10000);
    const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
    return overlong || surrogate || code > 0x10FFFF ? 0 : length;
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

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> parts;
    for (std::size_t start = 0; start < text.size();) {
        const std::size_t end = std::min(text.size(), text.find_first_of(separators, start));
        if (end > start) parts.push_back(text.substr(start, end - start));
        start = end + 1;
    }
    return parts;
}

std::optional<double> to_double(std::string_view text) {
    return to_number<double>(text);
}

std::optional<long long> to_integer(std::string_view text) {
    return to_number<long long>(text);
}

std::string valid_utf8(std::string_view bytes) {
    std::string text;
    while (!bytes.empty()) {
        const std::size_t length = character_length(bytes);
        text += length == 0 ? "?" : bytes.substr(0, length);
        bytes.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return text;
}

std::string printable(std::string_view bytes) {
    std::string text = valid_utf8(bytes);
    const auto is_control = [](char letter) {
        return std::iscntrl(static_cast<unsigned char>(letter)) != 0 && letter != '\n' &&
               letter != '\t';
    };
    std::ranges::replace_if(text, is_control, '?');
    return text;
}

std::string on_one_line(std::string_view bytes) {
    std::string text = printable(bytes);
    std::ranges::replace_if(text, [](char letter) { return is_among(letter, "\n\t"); }, ' ');
    return text;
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
