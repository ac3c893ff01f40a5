#include "runtime/reading/literal.hpp"

#include <algorithm>
#include <charconv>
#include <memory>

#include "base/text.hpp"

namespace berth::runtime {
namespace {

constexpr int deepest_literal = 16;
constexpr std::size_t most_items = 100'000;

class LiteralParser {
public:
    explicit LiteralParser(std::string_view& text) : rest_(&text) {}

    // NOLINTNEXTLINE(misc-no-recursion): at most `deepest_literal` deep
    std::optional<Literal> value(int depth) {
        skip_blanks();
        if (rest_->empty() || depth > deepest_literal) return std::nullopt;
        if (take('{')) return items(Literal::Kind::dict, '}', depth);
        if (take('[')) return items(Literal::Kind::list, ']', depth);
        if (take('(')) return items(Literal::Kind::list, ')', depth);
        const std::optional<std::string_view> text = quoted_or_bare();
        if (!text) return std::nullopt;
        if (take('(')) return call(*text, depth);
        const std::optional<double> number = to_double(*text);
        return number ? Literal{.kind = Literal::Kind::number, .number = *number} : Literal{};
    }

private:
    // NOLINTNEXTLINE(misc-no-recursion): as above
    std::optional<Literal> items(Literal::Kind kind, char closer, int depth) {
        Literal all{kind};
        while (!take(closer)) {
            std::optional<std::string_view> key = "";
            if (kind == Literal::Kind::dict) key = quoted_or_bare();
            if (!key || (kind == Literal::Kind::dict && !take(':'))) return std::nullopt;
            std::optional<Literal> item = value(depth + 1);
            if (!item) return std::nullopt;
            item->key = *key;
            if (all.items.size() < most_items) all.items.push_back(std::move(*item));
            if (!take(',') && !rest_->starts_with(closer)) return std::nullopt;
        }
        return all;
    }

    /// `tensor(0.5, device='cuda:0')` is its first argument, and `date(2026, 1, 31)` is no number.
    // NOLINTNEXTLINE(misc-no-recursion): as above
    std::optional<Literal> call(std::string_view function, int depth) {
        std::optional<Literal> first = rest_->starts_with(')') ? Literal{} : value(depth + 1);
        if (!first) return std::nullopt;
        for (int open = 1; open > 0; rest_->remove_prefix(1)) {
            rest_->remove_prefix(std::min(rest_->find_first_of("()"), rest_->size()));
            if (rest_->empty()) return std::nullopt;
            open += rest_->starts_with('(') ? 1 : -1;
        }
        const bool holds_number = is_listed(lower_case(function), "tensor array") ||
                                  function.starts_with("np.") || function.starts_with("numpy.");
        return holds_number ? std::move(first) : Literal{};
    }

    std::optional<std::string_view> quoted_or_bare() {
        skip_blanks();
        if (rest_->empty()) return std::nullopt;
        const char quote = rest_->front();
        if (!is_among(quote, "'\"")) {
            const std::string_view word = rest_->substr(0, rest_->find_first_of(",:{}[]() \t\r\n"));
            rest_->remove_prefix(word.size());
            return word.empty() ? std::nullopt : std::optional(word);
        }
        std::size_t end = 1;
        while (end < rest_->size() && (*rest_)[end] != quote) {
            end += (*rest_)[end] == '\\' ? 2U : 1U;
        }
        const std::string_view text = rest_->substr(1, end - 1);
        const bool is_closed = end < rest_->size();
        rest_->remove_prefix(std::min(end + 1, rest_->size()));
        return is_closed ? std::optional(text) : std::nullopt;
    }

    bool take(char letter) {
        skip_blanks();
        if (!rest_->starts_with(letter)) return false;
        rest_->remove_prefix(1);
        return true;
    }

    void skip_blanks() {
        rest_->remove_prefix(std::min(rest_->find_first_not_of(blanks), rest_->size()));
    }

    std::string_view* rest_;
};

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): as deep as the literal
void Literal::add_numbers_to(Values& reading, const std::string& prefix) const {
    if (prefix.size() >= longest_metric_name) return;
    for (const Literal& item : items) {
        if (item.kind == Kind::number) reading.add(prefix + item.key, item.number);
        if (item.kind == Kind::dict) item.add_numbers_to(reading, prefix + item.key + ".");
    }
}

std::optional<Literal> take_literal(std::string_view& text) {
    return LiteralParser(text).value(0);
}

std::optional<double> take_number(std::string_view& text) {
    const std::string_view digits = text.substr(text.starts_with('+') ? 1 : 0);
    double value = 0;
    const auto [end, error] =
        std::from_chars(std::to_address(digits.begin()), std::to_address(digits.end()), value);
    if (error != std::errc{}) return std::nullopt;
    text.remove_prefix(static_cast<std::size_t>(end - text.data()));
    return value;
}

}  // namespace berth::runtime
