#include "runtime/engine/tuning/trial_values.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include <fmt/format.h>

#include "base/text.hpp"

namespace berth::runtime {
namespace {

/// With a point and no exponent, the one form that every parser reads as a real: YAML 1.1 takes
/// 1e-05 for a string, argparse takes -1.0e-05 for an option, and most take 1 for a whole number.
std::string as_real(double value) {
    std::array<char, 400> digits{};  // enough for the smallest double
    const std::string text(digits.data(),
                           std::to_chars(digits.data(), digits.data() + digits.size(), value + 0.0,
                                         std::chars_format::fixed)
                               .ptr);
    return text.find('.') == std::string::npos ? text + ".0" : text;
}

std::string text_of(const Parameter& parameter, double value) {
    if (!parameter.choices.empty()) return parameter.choices[static_cast<std::size_t>(value)];
    if (parameter.is_whole) return fmt::format("{:.0f}", value);
    // Six digits of the range, so more of a narrow one such as 0.999 to 0.9999.
    const double narrowness = std::abs(value) / (parameter.high - parameter.low);
    const int digits = 6 + static_cast<int>(std::log10(std::max(narrowness, 1.0)));
    const std::string text = fmt::format("{:.{}g}", value, std::min(digits, 17));
    return as_real(value_in(parameter, text).value_or(value));
}

}  // namespace

std::optional<double> value_in(const Parameter& parameter, const std::string& text) {
    if (!parameter.choices.empty()) {
        const auto choice = std::ranges::find(parameter.choices, text);
        if (choice == parameter.choices.end()) return std::nullopt;
        return static_cast<double>(choice - parameter.choices.begin());
    }
    const std::optional<double> number = to_double(text);
    return number >= parameter.low && number <= parameter.high ? number : std::nullopt;
}

std::vector<std::string> values_at(const Space& space, const Point& point) {
    std::vector<std::string> values;
    values.reserve(space.size());
    for (const Parameter& parameter : space.parameters) {
        values.push_back(text_of(parameter, parameter.value_at(point[values.size()])));
    }
    return values;
}

std::optional<Point> point_of(const Space& space,
                              const std::map<std::string, std::string>& values) {
    Point point(space.size());
    for (std::size_t i = 0; i < space.size(); ++i) {
        if (!space.is_active(point, i)) continue;
        const Parameter& parameter = space.parameters[i];
        const auto text = values.find(parameter.name);
        const auto value = text == values.end() ? std::nullopt : value_in(parameter, text->second);
        if (!value) return std::nullopt;
        point[i] = parameter.coordinate_of(*value);
    }
    return space.snapped(std::move(point));
}

}  // namespace berth::runtime
