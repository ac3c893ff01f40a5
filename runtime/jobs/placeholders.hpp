// {name} in a job's text. Only an identifier in braces, or {dir:JOB}, is a placeholder, so
// ${HOME}, '{print $1}' and JSON pass through. {{name}} gives {name}.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace berth::runtime {

inline constexpr std::string_view dir_prefix = "dir:";

using PlaceholderValues = std::function<std::string(std::string_view name)>;

/// A text with a mark where each placeholder stood, and their names in order.
struct Template {
    /// No argument or variable can hold a zero byte, so job files are refused one.
    static constexpr char mark = '\0';

    std::string text;
    std::vector<std::string> names;

    [[nodiscard]] static Template parse(std::string_view source);
    [[nodiscard]] std::string fill(const PlaceholderValues& value_of) const;
};

[[nodiscard]] bool is_identifier(std::string_view text);

}  // namespace berth::runtime
