#include "policies/tuning/space.hpp"

#include <algorithm>
#include <cmath>

namespace berth {
namespace {

/// A parameter's ends, on its own scale. Each whole number gets the stretch that rounds to it.
std::pair<double, double> ends_of(const Parameter& parameter) {
    const double margin = parameter.is_whole ? 0.5 : 0;
    const double low = parameter.low - margin;
    const double high = parameter.high + margin;
    return parameter.is_logarithmic ? std::pair(std::log(low), std::log(high))
                                    : std::pair(low, high);
}

}  // namespace

Parameter Parameter::among(std::string name, std::vector<std::string> choices) {
    const auto last = static_cast<double>(choices.size() - 1);
    return {.name = std::move(name), .high = last, .is_whole = true, .choices = std::move(choices)};
}

double Parameter::value_at(double coordinate) const {
    const auto [start, end] = ends_of(*this);
    const double scaled = std::lerp(start, end, coordinate);
    const double value = is_logarithmic ? std::exp(scaled) : scaled;
    return std::clamp(is_whole ? std::round(value) + 0.0 : value, low, high);  // never -0
}

double Parameter::coordinate_of(double value) const {
    const auto [start, end] = ends_of(*this);
    return ((is_logarithmic ? std::log(value) : value) - start) / (end - start);
}

bool Space::is_active(const Point& point, std::size_t parameter) const {
    while (const auto& condition = parameters[parameter].condition) {
        parameter = condition->parent;
        const double value = parameters[parameter].value_at(point[parameter]);
        if (std::ranges::count(condition->values, value) == 0) return false;
    }
    return true;
}

Point Space::snapped(Point point) const {
    for (std::size_t i = 0; i < size(); ++i) {
        const Parameter& parameter = parameters[i];
        point[i] = is_active(point, i) ? std::clamp(point[i], 0.0, 1.0) : 0.5;
        if (parameter.is_whole) point[i] = parameter.coordinate_of(parameter.value_at(point[i]));
    }
    return point;
}

Point Space::draw(Random& random) const {
    Point point(size());
    for (double& coordinate : point) coordinate = random.fraction();
    return snapped(std::move(point));
}

}  // namespace berth
