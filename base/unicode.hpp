// Text beyond ASCII. These are the only calls to libunistring.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace berth::inline base {

/// `bytes` with "?" for each byte that is not part of valid UTF-8.
[[nodiscard]] std::string valid_utf8(std::string_view bytes);

/// Text that is safe to store and to show: valid UTF-8 with no control characters but newline and
/// tab.
[[nodiscard]] std::string printable(std::string_view bytes);

/// Printable text with a space for each newline or tab.
[[nodiscard]] std::string on_one_line(std::string_view bytes);

/// The bytes of a file as UTF-8: from UTF-16 if they start with its byte-order mark, and from
/// Windows-1252 if they are not UTF-8 already. Nothing if they are in none of the three, or if
/// converting them gives more than `largest` bytes.
[[nodiscard]] std::optional<std::string> decoded(std::string bytes, std::size_t largest);

/// The columns that `text` fills on a terminal: two for "学", and none for a combining accent.
[[nodiscard]] std::size_t display_width(std::string_view text);

/// The longest start of `text` that fits in that many columns of a terminal.
[[nodiscard]] std::string_view cut_to_width(std::string_view text, std::size_t columns);

/// `text` with one "?" for each character beyond ASCII, so that an index counts characters.
[[nodiscard]] std::string ascii_only(std::string_view text);

}  // namespace berth::inline base
