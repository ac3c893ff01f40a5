// {name} in a job's text. Only an identifier in braces, a parameter's dotted name, or {dir:JOB} is
// a placeholder, so ${HOME}, '{print $1}', f"{args.lr}" and JSON pass through. {{name}} gives
// {name}.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace berth::runtime {

/// What follows may have placeholders of its own, as in {dir:train-lr={lr}}.
inline constexpr std::string_view dir_prefix = "dir:";

using PlaceholderValues = std::function<std::string(std::string_view name)>;

/// A text with a mark where each placeholder stood, and their names in order.
struct Template {
    /// No argument or variable can hold a zero byte, so job files are refused one.
    static constexpr char mark = '\0';

    std::string text;
    std::vector<std::string> names;

    /// A name with dots is a placeholder only if it is among `parameters`.
    [[nodiscard]] static Template parse(std::string_view source,
                                        std::span<const std::string> parameters = {});
    [[nodiscard]] std::string fill(const PlaceholderValues& value_of) const;
};

/// The names that are placeholders in `source`, or would be for a sweep that had them. Those inside
/// a {dir:JOB} follow it.
[[nodiscard]] std::vector<std::string> names_in_braces(std::string_view source);

[[nodiscard]] bool is_identifier(std::string_view text);

/// An identifier, which dots may join to further words, as in "model.layers.0.size".
[[nodiscard]] bool is_parameter_name(std::string_view text);

}  // namespace berth::runtime
