#include "wire/inference/non_finite.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

namespace berth::wire {
namespace {

struct NumberWord {
    std::string_view word;
    std::optional<double> number;
};

constexpr auto number_words =
    std::to_array<NumberWord>({{"NaN", std::numeric_limits<double>::quiet_NaN()},
                               {"Infinity", std::numeric_limits<double>::infinity()},
                               {"-Infinity", -std::numeric_limits<double>::infinity()},
                               {"null", std::nullopt}});

/// The length of the string that starts the text, with its quotes.
std::size_t quoted_length(std::string_view text) {
    std::size_t end = 1;
    while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
    return std::min(end + 1, text.size());
}

}  // namespace

std::string_view word_for(double number) {
    if (std::isnan(number)) return "NaN";
    return number > 0 ? "Infinity" : "-Infinity";
}

std::optional<double> non_finite_named(std::string_view word) {
    const auto* const found = std::ranges::find(number_words, word, &NumberWord::word);
    return found == number_words.end() ? std::nullopt : found->number;
}

StrictJson::StrictJson(std::string_view text) : given_(text) {
    if (text.find("NaN") == std::string_view::npos &&
        text.find("Infinity") == std::string_view::npos) {
        return;
    }
    std::string& strict = rewritten_.emplace();
    while (!text.empty()) {
        const auto* const found = std::ranges::find_if(
            number_words, [&](const NumberWord& one) { return text.starts_with(one.word); });
        if (found != number_words.end()) {
            strict += "null";
            initials_ += text.front();
            text.remove_prefix(found->word.size());
        } else {
            const std::size_t length = text.front() == '"' ? quoted_length(text) : 1;
            strict += text.substr(0, length);
            text.remove_prefix(length);
        }
    }
}

std::optional<double> StrictJson::number_at_null(std::size_t index) const {
    if (index >= initials_.size()) return std::nullopt;
    const auto initial = [](const NumberWord& one) { return one.word.front(); };
    return std::ranges::find(number_words, initials_[index], initial)->number;
}

}  // namespace berth::wire
