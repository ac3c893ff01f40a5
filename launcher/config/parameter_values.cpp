#include "launcher/config/parameter_values.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"

namespace berth::launcher {
namespace {

/// YAML takes 1e-05 for text, and JSON takes neither +1.0 nor 1_000.0.
std::string real_in_list(double number) {
    std::string text = fmt::to_string(number);
    if (!is_among('.', text)) text.insert(std::min(text.find('e'), text.size()), ".0");
    return text;
}

/// Hydra knows none of JSON's escapes but the one for a quote.
std::string text_in_list(const Setting& item) {
    const std::string text = item.text();
    if (is_among('\\', text) || on_one_line(text) != text) {
        item.reject(
            "has a list with a backslash or a control character in it, which parsers read "
            "differently; write that list as text, in the form that the program takes");
    }
    std::string quoted = "\"";
    for (const char letter : text) (quoted += letter == '"' ? "\\" : "") += letter;
    return quoted + '"';
}

std::string item_in_list(const Setting& item) {  // NOLINT(misc-no-recursion): the depth has a limit
    if (item.is_text()) return text_in_list(item);
    if (item.is_list()) {
        std::vector<std::string> parts;
        for (const Setting& part : item.items()) parts.push_back(item_in_list(part));
        return fmt::format("[{}]", fmt::join(parts, ","));
    }
    std::string word = item.is_table() ? "" : item.word();
    if (word == "true" || word == "false" || (!item.is_real() && to_integer(word))) return word;
    if (const auto number = to_double(word.substr(word.starts_with('+') ? 1 : 0));
        number && std::isfinite(*number)) {
        return real_in_list(*number);
    }
    item.reject(
        "has a list that holds other than finite numbers, text, true, false and lists; put "
        "any other value in quotes");
}

}  // namespace

// NOLINTNEXTLINE(misc-no-recursion): the depth has a limit
std::vector<Setting> dotted_entries(const Setting& table,
                                    const std::function<bool(const Setting&)>& is_group) {
    std::vector<Setting> parameters;
    for (const Setting& entry : table.entries()) {
        if (!entry.is_table() || entry.entries().empty() || !is_group(entry)) {
            parameters.push_back(entry);
            continue;
        }
        for (const Setting& inner : dotted_entries(entry, is_group)) {
            parameters.push_back(inner.under_key(entry.key() + "." + inner.key()));
        }
    }
    std::ranges::sort(parameters, &Setting::stands_before);
    return parameters;
}

std::string parameter_text(const Setting& value) {
    return value.is_list() ? item_in_list(value) : value.as_typed();
}

}  // namespace berth::launcher
