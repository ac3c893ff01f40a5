#include "launcher/config/toml_limits.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/input/text_file.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t most_key_parts = 32;
constexpr std::size_t deepest_nesting = 32;
constexpr std::size_t most_headers_and_dots = 250'000;
constexpr std::size_t most_toml_lines = 4'000'000;

class TomlGauge {
public:
    TomlGauge(const std::string& file, std::string_view text) : where_{file, 1}, rest_(text) {}

    void measure() {
        while (!rest_.empty()) {
            const char letter = take();
            switch (letter) {
                case '#': rest_.remove_prefix(std::min(rest_.size(), rest_.find('\n'))); break;
                case '"':
                case '\'': skip_string(letter); break;
                case '.': require(++dots_ + 1, most_key_parts, "parts in a key"); break;
                case '=': end_key(); break;
                case '[':
                case '{': open(letter); break;
                case ']':
                case '}': close(); break;
                case ',': end_item(); break;
                case '\n': end_line(); break;
                default: break;
            }
        }
    }

private:
    char take() {
        const char letter = rest_.front();
        rest_.remove_prefix(1);
        if (letter == '\n' && !rest_.empty()) require(++where_.line, most_toml_lines, "lines");
        return letter;
    }

    void skip_string(char quote) {
        const std::string two_more(2, quote);
        const bool is_long = rest_.starts_with(two_more);
        if (is_long) rest_.remove_prefix(2);
        while (!rest_.empty() && (is_long || rest_.front() != '\n')) {
            const char letter = take();
            if (letter == '{') add_values(1);  // each placeholder is kept by itself
            if (letter == '\\' && quote == '"' && !rest_.empty()) take();
            if (letter != quote || (is_long && !rest_.starts_with(two_more))) continue;
            // A long string may end in quotes of its own.
            if (is_long) {
                rest_.remove_prefix(std::min(rest_.size(), rest_.find_first_not_of(quote)));
            }
            return;
        }
    }

    void end_key() {
        headers_and_dots_ += dots_;
        require(headers_and_dots_, most_headers_and_dots, "table headers and dots in keys");
        add_values(dots_ + 1);
        dots_ = 0;
        is_in_value_ = true;
    }

    void open(char bracket) {
        brackets_ += bracket;
        require(brackets_.size(), deepest_nesting, "lists and tables inside one another");
        if (bracket == '[' && is_in_value_) add_values(1);
        dots_ = 0;
    }

    void close() {
        if (!is_in_value_) {
            ++headers_and_dots_;
            end_key();
        }
        if (!brackets_.empty()) brackets_.pop_back();
        dots_ = 0;
    }

    void end_item() {
        if (brackets_.ends_with('[')) add_values(1);
        dots_ = 0;
    }

    void end_line() {
        if (brackets_.empty()) is_in_value_ = false;
        dots_ = 0;
    }

    void add_values(std::size_t count) {
        values_ += count;
        require(values_, most_toml_values, "keys, values and placeholders");
    }

    void require(std::size_t count, std::size_t most, std::string_view what) const {
        if (count <= most) return;
        where_.reject(
            fmt::format("the file is past the limit of {} {}; write it with fewer", most, what));
    }

    Where where_;
    std::string_view rest_;
    std::string brackets_;  ///< The brackets that are open.
    bool is_in_value_ = false;
    std::size_t dots_ = 0;  ///< The dots so far in this key or number.
    std::size_t headers_and_dots_ = 0;
    std::size_t values_ = 0;
};

}  // namespace

void require_toml_within_limits(const std::string& file, std::string_view text) {
    TomlGauge(file, text).measure();
}

}  // namespace berth::launcher
