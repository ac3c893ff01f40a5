#include "runtime/jobs/placeholders.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

namespace berth::runtime {
namespace {

/// The name in the placeholder that `text` starts with, if it starts with one.
std::optional<std::string_view> leading_placeholder(std::string_view text) {
    if (!text.starts_with('{')) return std::nullopt;
    const std::size_t close = text.find_first_of("{}", 1);
    if (close == std::string_view::npos || text[close] != '}') return std::nullopt;
    const std::string_view name = text.substr(1, close - 1);
    if (!is_identifier(name) && !name.starts_with(dir_prefix)) return std::nullopt;
    return name;
}

}  // namespace

bool is_identifier(std::string_view text) {
    const auto is_word = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '_';
    };
    return !text.empty() && (text[0] < '0' || text[0] > '9') && std::ranges::all_of(text, is_word);
}

Template Template::parse(std::string_view source) {
    Template parsed;
    for (std::size_t at = 0; at < source.size();) {
        const std::string_view rest = source.substr(at);
        const auto escaped =
            rest.starts_with("{{") ? leading_placeholder(rest.substr(1)) : std::nullopt;
        const auto name =
            at > 0 && source[at - 1] == '$' ? std::nullopt : leading_placeholder(rest);
        if (escaped && rest.substr(escaped->size() + 2).starts_with("}}")) {
            parsed.text += rest.substr(1, escaped->size() + 2);
            at += escaped->size() + 4;
        } else if (name) {
            parsed.text += mark;
            parsed.names.emplace_back(*name);
            at += name->size() + 2;
        } else {
            parsed.text += source[at++];
        }
    }
    return parsed;
}

std::string Template::fill(const PlaceholderValues& value_of) const {
    std::string filled;
    auto name = names.begin();
    for (const char letter : text) {
        if (letter == mark) {
            filled += value_of(*name++);
        } else {
            filled += letter;
        }
    }
    return filled;
}

}  // namespace berth::runtime
