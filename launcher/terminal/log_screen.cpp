#include "launcher/terminal/log_screen.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "base/text.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t most_unsettled_lines = 64;
constexpr std::size_t longest_shown_line = std::size_t{1} << 16U;
constexpr std::size_t longest_sequence = 64;

/// The cursor lands no further right, so that a few bytes cannot make a long line.
constexpr std::size_t last_column_to_jump_to = 256;

std::string text_of(const std::vector<std::uint32_t>& line) {
    std::string text;
    for (std::uint32_t cell : line) {
        for (; cell != 0; cell >>= 8U) text += static_cast<char>(cell & 0xFFU);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    return text;
}

/// U+0080 to U+009F, which some terminals take for the starts of sequences.
bool is_wide_control(std::string_view character) {
    return character >= "\xC2\x80" && character <= "\xC2\x9F";
}

}  // namespace

void LogScreen::write(std::string_view bytes) {
    const std::string text = std::exchange(cut_off_, {}).append(bytes);
    std::string_view rest = text;
    while (const std::size_t taken = rest.empty() ? 0 : obey(rest)) rest.remove_prefix(taken);
    cut_off_ = rest;
}

/// Returns how many bytes it took, which is none if they are cut off.
std::size_t LogScreen::obey(std::string_view bytes) {
    const auto first = static_cast<unsigned char>(bytes.front());
    if (first == '\033') return obey_sequence(bytes);
    if (first == '\n') {
        move_down();
        column_ = 0;
    } else if (first == '\r') {
        column_ = 0;
    } else if (first == '\b') {
        column_ -= std::min<std::size_t>(column_, 1);
    } else if (first < 0x80) {
        put(first == '\t' || (first >= ' ' && first <= '~') ? bytes.substr(0, 1) : "?");
    } else {
        const auto length = static_cast<std::size_t>(std::min(std::countl_one(first), 4));
        const std::string_view character = bytes.substr(0, length);
        const auto continues = [](char byte) {
            return std::countl_one(static_cast<std::uint8_t>(byte)) == 1;
        };
        if (bytes.size() < length && std::ranges::all_of(bytes.substr(1), continues)) return 0;
        const bool is_valid = valid_utf8(character) == character;
        put(is_valid && !is_wide_control(character) ? character : "?");
        return is_valid ? length : 1;
    }
    return 1;
}

std::size_t LogScreen::obey_sequence(std::string_view bytes) {
    if (bytes.size() == 1) return 0;
    if (bytes[1] != '[') return 1;
    bytes = bytes.substr(0, longest_sequence);
    const std::size_t end = bytes.find_first_not_of("0123456789;:?", 2);
    if (end == std::string_view::npos) return bytes.size() < longest_sequence ? 0 : bytes.size();
    if (bytes[end] < '@' || bytes[end] > '~') return end;

    const auto number = static_cast<std::size_t>(to_integer(bytes.substr(2, end - 2)).value_or(0));
    const std::size_t count = std::max<std::size_t>(number, 1);
    switch (bytes[end]) {
        case 'F': column_ = 0; [[fallthrough]];
        case 'A': move_up(count); break;
        case 'B': row_ += std::min(count, lines_.size() - 1 - row_); break;
        case 'D': column_ -= std::min(column_, count); break;
        case 'G': column_ = std::min(count - 1, last_column_to_jump_to); break;
        case 'K': erase(number); break;
        default: break;
    }
    return end + 1;
}

void LogScreen::put(std::string_view character) {
    if (column_ == longest_shown_line) {
        move_down();
        column_ = 0;
    }
    Line& line = lines_[row_];
    if (line.size() <= column_) line.resize(column_ + 1, ' ');
    std::uint32_t cell = 0;
    std::memcpy(&cell, character.data(), character.size());
    line[column_++] = cell;
}

void LogScreen::move_down() {
    climbed_ = 0;
    if (++row_ == lines_.size()) lines_.emplace_back();
    settle_all_but(most_unsettled_lines);
}

void LogScreen::move_up(std::size_t count) {
    climbed_ = std::min(climbed_ + count, most_unsettled_lines);
    reach_ = std::max(reach_, climbed_);
    row_ -= std::min(row_, count);
    column_ = std::min(column_, last_column_to_jump_to);
}

void LogScreen::erase(std::size_t part) {
    constexpr std::size_t to_the_end = 0;
    Line& line = lines_[row_];
    line.resize(part == to_the_end ? std::min(line.size(), column_) : 0);
    if (part != to_the_end) column_ = std::min(column_, last_column_to_jump_to);
}

/// Keeps that many lines above the cursor's.
void LogScreen::settle_all_but(std::size_t count) {
    for (; row_ > count; --row_) {
        settled_ += text_of(lines_.front()) + "\n";
        lines_.pop_front();
    }
}

std::string LogScreen::take_settled() {
    settle_all_but(reach_);
    return std::exchange(settled_, {});
}

std::string LogScreen::take_all() {
    // The cursor's own line, and any below it, count only if something is on them.
    while (lines_.size() > row_ && text_of(lines_.back()).empty()) lines_.pop_back();
    row_ = lines_.size();
    settle_all_but(0);
    return std::exchange(*this, {}).settled_;
}

std::vector<std::string> LogScreen::unsettled() const {
    std::vector<std::string> texts;
    for (const Line& line : lines_) {
        if (std::string text = text_of(line); !text.empty()) texts.push_back(std::move(text));
    }
    return texts;
}

}  // namespace berth::launcher
