#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace berth::inline base {

inline constexpr std::string_view blanks = " \t\r\n";

[[nodiscard]] constexpr bool is_among(char letter, std::string_view letters) {
    return letters.find(letter) != std::string_view::npos;
}

[[nodiscard]] std::string_view trim(std::string_view text);
[[nodiscard]] std::string lower_case(std::string_view text);

/// The parts between any of `separators`, without the empty ones.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text,
                                                  std::string_view separators = blanks);

/// All of `text` as a number, whatever the locale. A double may be "nan" or "inf".
[[nodiscard]] std::optional<double> to_double(std::string_view text);
[[nodiscard]] std::optional<long long> to_integer(std::string_view text);

/// With "?" for each byte that is not part of valid UTF-8.
[[nodiscard]] std::string valid_utf8(std::string_view bytes);

/// Safe to store and to show: valid UTF-8 with no control characters but newline and tab.
[[nodiscard]] std::string printable(std::string_view bytes);

/// Printable, with a space for each newline or tab.
[[nodiscard]] std::string on_one_line(std::string_view bytes);

/// As in "1 slot" and "2 slots".
[[nodiscard]] std::string counted(std::size_t count, std::string_view noun);

/// `text` as one word of a shell's, with quotes only if it needs them.
[[nodiscard]] std::string shell_quote(std::string_view text);

/// Sorted numbers as in "0-3,8".
[[nodiscard]] std::string number_ranges(const std::vector<int>& sorted);

}  // namespace berth::inline base
