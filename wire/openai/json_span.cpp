#include "wire/openai/json_span.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "wire/inference/tensor.hpp"

namespace berth::wire {
namespace {

constexpr int deepest_nesting = 256;

/// How many bytes come before a quote, a backslash or a control character. Most of a request is
/// its prompt, so they are counted in runs, by a loop that compilers turn into vector instructions.
std::size_t plain_bytes(std::string_view text) {
    constexpr std::size_t run = 32;
    const auto is_special = [](char byte) {
        return byte == '"' || byte == '\\' || static_cast<unsigned char>(byte) < ' ';
    };
    std::size_t start = 0;
    for (; start + run <= text.size(); start += run) {
        std::uint8_t specials = 0;
        for (std::size_t i = 0; i < run; ++i) {
            specials |= static_cast<std::uint8_t>(is_special(text[start + i]));
        }
        if (specials != 0) break;
    }
    while (start < text.size() && !is_special(text[start])) ++start;
    return start;
}

// NOLINTBEGIN(misc-no-recursion): no deeper than deepest_nesting
class Scanner {
public:
    explicit Scanner(std::string_view text) : text_(text) {}

    std::string_view value() {
        skip_space();
        const std::size_t start = place_;
        switch (peek()) {
            case '{': members([](std::string_view, std::string_view) {}); break;
            case '[': items([](std::string_view) {}); break;
            case '"': skip_string(); break;
            default: skip_scalar();
        }
        return text_.substr(start, place_ - start);
    }

    void members(const auto& visit) {
        list('}', [&] {
            skip_space();
            if (peek() != '"') reject("a name in double quotes");
            const std::string_view name = value();
            skip_space();
            if (!take(':')) reject("a colon");
            visit(name, value());
        });
    }

    void items(const auto& visit) {
        list(']', [&] { visit(value()); });
    }

    void expect_end() {
        skip_space();
        if (place_ < text_.size()) reject("nothing more");
    }

private:
    void list(char closer, const auto& read_one) {
        if (++depth_ > deepest_nesting) reject("less nesting");
        ++place_;
        skip_space();
        for (bool is_first = true; !take(closer); is_first = false) {
            if (!is_first && !take(',')) reject(fmt::format("a comma or {}", closer));
            read_one();
            skip_space();
        }
        --depth_;
    }

    void skip_string() {
        ++place_;
        for (;;) {
            place_ += plain_bytes(text_.substr(place_));
            if (take('"')) return;
            if (!take('\\')) reject("the string's closing quote");
            skip_escape();
        }
    }

    void skip_escape() {
        if (take('u')) {
            for (int digit = 0; digit < 4; ++digit, ++place_) {
                if (std::isxdigit(static_cast<unsigned char>(peek())) == 0) reject("a hex digit");
            }
        } else if (std::string_view(R"("\/bfnrt)").find(peek()) != std::string_view::npos) {
            ++place_;
        } else {
            reject("a valid escape");
        }
    }

    void skip_scalar() {
        if (take("null") || take("true") || take("false") || take("NaN")) return;
        take('-');
        if (take("Infinity")) return;
        if (!take('0')) skip_digits("a value");
        if (take('.')) skip_digits("a digit");
        if (take('e') || take('E')) {
            if (!take('+')) take('-');
            skip_digits("a digit");
        }
    }

    void skip_digits(std::string_view expected) {
        const std::size_t start = place_;
        while (peek() >= '0' && peek() <= '9') ++place_;
        if (place_ == start) reject(expected);
    }

    void skip_space() {
        while (peek() == ' ' || peek() == '\n' || peek() == '\r' || peek() == '\t') ++place_;
    }

    [[nodiscard]] char peek() const { return place_ < text_.size() ? text_[place_] : '\0'; }

    bool take(char letter) {
        if (peek() != letter) return false;
        ++place_;
        return true;
    }

    bool take(std::string_view word) {
        if (!text_.substr(place_).starts_with(word)) return false;
        place_ += word.size();
        return true;
    }

    [[noreturn]] void reject(std::string_view expected) const {
        throw ProtocolError(fmt::format(
            "this is not JSON: expected {} {}", expected,
            place_ < text_.size() ? fmt::format("at byte {}", place_ + 1) : "before the end"));
    }

    std::string_view text_;
    std::size_t place_ = 0;
    int depth_ = 0;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

JsonSpan JsonSpan::of(std::string_view text) {
    Scanner scanner(text);
    const JsonSpan whole(scanner.value());
    scanner.expect_end();
    return whole;
}

JsonSpan JsonSpan::if_valid(std::string_view text) try {
    return of(text);
} catch (const ProtocolError&) {
    return {};
}

bool JsonSpan::is(std::string_view word) const {
    if (text_.find('\\') != std::string_view::npos) return string() == word;
    return is_string() && text_.substr(1, text_.size() - 2) == word;
}

std::optional<std::string> JsonSpan::string() const {
    if (!is_string()) return std::nullopt;
    const auto decoded = nlohmann::json::parse(text_, nullptr, false);
    return decoded.is_string() ? std::optional(decoded.get<std::string>()) : std::nullopt;
}

std::optional<std::int64_t> JsonSpan::integer() const {
    std::int64_t number = 0;
    const char* const end = std::to_address(text_.end());
    const auto [stop, error] = std::from_chars(std::to_address(text_.begin()), end, number);
    return stop == end && error == std::errc() ? std::optional(number) : std::nullopt;
}

JsonSpan JsonSpan::operator[](std::string_view name) const {
    JsonSpan found;
    each_member([&](JsonSpan its, JsonSpan value) {
        if (its.is(name)) found = value;
    });
    return found;
}

void JsonSpan::each_member(const std::function<void(JsonSpan, JsonSpan)>& visit) const {
    if (!is_object()) return;
    Scanner(text_).members([&](std::string_view name, std::string_view value) {
        visit(JsonSpan(name), JsonSpan(value));
    });
}

void JsonSpan::each_item(const std::function<void(JsonSpan)>& visit) const {
    if (is_array()) Scanner(text_).items([&](std::string_view item) { visit(JsonSpan(item)); });
}

}  // namespace berth::wire
