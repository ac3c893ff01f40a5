#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/unicode.hpp"

namespace berth::inline base {

using Words = std::vector<std::string_view>;

inline constexpr std::string_view blanks = " \t\r\n";

[[nodiscard]] constexpr bool is_among(char letter, std::string_view letters) {
    return letters.find(letter) != std::string_view::npos;
}

[[nodiscard]] std::string_view trim(std::string_view text);
[[nodiscard]] std::string lower_case(std::string_view text);

/// The parts of `text` between any of `separators`, without the empty ones.
[[nodiscard]] Words split(std::string_view text, std::string_view separators = blanks);

/// Whether `word` is in `list`, which may be given as text with blanks between its words.
[[nodiscard]] bool is_listed(std::string_view word, const Words& list);
[[nodiscard]] bool is_listed(std::string_view word, std::string_view list);

/// All of `text` as a number, whatever the locale. A double may be "nan" or "inf".
[[nodiscard]] std::optional<double> to_double(std::string_view text);
[[nodiscard]] std::optional<long long> to_integer(std::string_view text);

/// A count with its noun, as in "1 slot" and "2 slots".
[[nodiscard]] std::string counted(std::size_t count, std::string_view noun);

/// `text` as one word of a shell's, with quotes only if it needs them.
[[nodiscard]] std::string shell_quote(std::string_view text);

/// Sorted numbers as in "0-3,8".
[[nodiscard]] std::string number_ranges(const std::vector<int>& sorted);

}  // namespace berth::inline base
