#include "base/unicode.hpp"

#include <uniconv.h>
#include <unistr.h>
#include <uniwidth.h>

#include <algorithm>
#include <cctype>
#include <cstdint>
#include <cstdlib>
#include <memory>

namespace berth::inline base {
namespace {

const std::uint8_t* units_of(std::string_view text) {
    return reinterpret_cast<const std::uint8_t*>(text.data());
}

/// The place of the first byte that is not part of valid UTF-8, or else the size.
std::size_t valid_length(std::string_view bytes) {
    const std::uint8_t* const invalid = u8_check(units_of(bytes), bytes.size());
    return invalid == nullptr ? bytes.size() : static_cast<std::size_t>(invalid - units_of(bytes));
}

/// Most text is, and a table may have a million cells.
bool is_plain_ascii(std::string_view text) {
    return std::ranges::all_of(text, [](char letter) { return letter >= ' ' && letter <= '~'; });
}

std::string_view first_character(std::string_view text) {
    ucs4_t code = 0;
    return text.substr(0, static_cast<std::size_t>(u8_mbtouc(&code, units_of(text), text.size())));
}

}  // namespace

std::string valid_utf8(std::string_view bytes) {
    std::string text(bytes);
    for (std::size_t at = valid_length(bytes); at < bytes.size();
         at += 1 + valid_length(bytes.substr(at + 1))) {
        text[at] = '?';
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
    if (is_plain_ascii(bytes)) return std::string(bytes);
    std::string text = printable(bytes);
    std::ranges::replace_if(
        text, [](char letter) { return letter == '\n' || letter == '\t'; }, ' ');
    return text;
}

// The rule is fixed, since a statistical detector takes short Windows-1252 files for other code
// pages, and would then change names and units in silence.
std::optional<std::string> decoded(std::string bytes, std::size_t largest) {
    if (valid_length(bytes) == bytes.size()) return bytes;
    const bool is_utf16 = bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
    // libunistring would drop half a character at the end, though it shows that the file was cut.
    if (is_utf16 && bytes.size() % 2 != 0) return std::nullopt;
    std::size_t length = 0;
    const std::unique_ptr<void, void (*)(void*)> text(
        u8_conv_from_encoding(is_utf16 ? "UTF-16" : "WINDOWS-1252", iconveh_error, bytes.data(),
                              bytes.size(), nullptr, nullptr, &length),
        std::free);
    if (!text || length > largest) return std::nullopt;
    return std::string(static_cast<const char*>(text.get()), length);
}

std::size_t display_width(std::string_view text) {
    if (is_plain_ascii(text)) return text.size();
    return static_cast<std::size_t>(u8_width(units_of(text), text.size(), "UTF-8"));
}

std::string_view cut_to_width(std::string_view text, std::size_t columns) {
    std::size_t length = 0;
    for (std::size_t filled = 0; length < text.size();) {
        const std::string_view character = first_character(text.substr(length));
        filled += display_width(character);
        if (filled > columns) break;
        length += character.size();
    }
    return text.substr(0, length);
}

std::string ascii_only(std::string_view text) {
    std::string ascii;
    ascii.reserve(text.size());
    while (!text.empty()) {
        const std::string_view character = first_character(text);
        ascii += character.size() == 1 ? character.front() : '?';
        text.remove_prefix(character.size());
    }
    return ascii;
}

}  // namespace berth::inline base
