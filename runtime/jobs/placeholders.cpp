#include "runtime/jobs/placeholders.hpp"

#include <algorithm>
#include <cctype>
#include <optional>

namespace berth::runtime {
namespace {

using NameTest = std::function<bool(std::string_view)>;

bool is_word_letter(char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

/// What stands between the braces that `text` starts with, if no other brace does.
std::optional<std::string_view> between_braces(std::string_view text) {
    if (!text.starts_with('{')) return std::nullopt;
    const std::size_t close = text.find_first_of("{}", 1);
    if (close == std::string_view::npos || text[close] != '}') return std::nullopt;
    return text.substr(1, close - 1);
}

/// As in "dir:train-lr={lr}". Around {job_dir}, the braces are those of a dictionary.
std::optional<std::string_view> leading_folder(std::string_view text) {
    for (std::size_t at = text.find_first_of("{}", 1); at != std::string_view::npos;) {
        if (text[at] == '}') return text.substr(1, at - 1);
        const auto inner = between_braces(text.substr(at));
        if (!inner || !is_parameter_name(*inner) || inner == "job_dir") break;
        at = text.find_first_of("{}", at + inner->size() + 2);
    }
    return std::nullopt;
}

/// The name in the placeholder that `text` starts with, if it starts with one.
std::optional<std::string_view> leading_placeholder(std::string_view text,
                                                    const NameTest& is_parameter) {
    if (!text.starts_with('{')) return std::nullopt;
    if (text.substr(1).starts_with(dir_prefix)) return leading_folder(text);
    const auto name = between_braces(text);
    return name && (is_identifier(*name) || is_parameter(*name)) ? name : std::nullopt;
}

Template parse_with(std::string_view source, const NameTest& is_parameter) {
    Template parsed;
    for (std::size_t at = 0; at < source.size();) {
        const std::string_view rest = source.substr(at);
        const auto escaped = rest.starts_with("{{")
                                 ? leading_placeholder(rest.substr(1), is_parameter)
                                 : std::nullopt;
        const auto name = at > 0 && source[at - 1] == '$' ? std::nullopt
                                                          : leading_placeholder(rest, is_parameter);
        if (escaped && rest.substr(escaped->size() + 2).starts_with("}}")) {
            parsed.text += rest.substr(1, escaped->size() + 2);
            at += escaped->size() + 4;
        } else if (name) {
            parsed.text += Template::mark;
            parsed.names.emplace_back(*name);
            at += name->size() + 2;
        } else {
            parsed.text += source[at++];
        }
    }
    return parsed;
}

}  // namespace

bool is_identifier(std::string_view text) {
    return !text.empty() && (text[0] < '0' || text[0] > '9') &&
           std::ranges::all_of(text, is_word_letter);
}

bool is_parameter_name(std::string_view text) {
    return is_identifier(text.substr(0, text.find('.'))) && !text.ends_with('.') &&
           text.find("..") == std::string_view::npos && std::ranges::all_of(text, [](char letter) {
               return letter == '.' || is_word_letter(letter);
           });
}

Template Template::parse(std::string_view source, std::span<const std::string> parameters) {
    return parse_with(source, [parameters](std::string_view name) {
        return std::ranges::find(parameters, name) != parameters.end();
    });
}

std::vector<std::string> names_in_braces(std::string_view source) {
    std::vector<std::string> names;
    for (const std::string& name : parse_with(source, is_parameter_name).names) {
        names.push_back(name);
        if (!name.starts_with(dir_prefix)) continue;
        std::ranges::move(parse_with(name, is_parameter_name).names, std::back_inserter(names));
    }
    return names;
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
