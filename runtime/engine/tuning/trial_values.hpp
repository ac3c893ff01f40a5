// Converts between a point of a study's space and the text that a trial is given.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "policies/tuning/space.hpp"

namespace berth::runtime {

/// The value that the text stands for, or nothing if the parameter has no such value.
[[nodiscard]] std::optional<double> value_in(const Parameter& parameter, const std::string& text);

/// What a trial is given for each parameter.
[[nodiscard]] std::vector<std::string> values_at(const Space& space, const Point& point);

/// The point with those values, or nothing if a parameter that counts is absent, or lies outside
/// the space.
[[nodiscard]] std::optional<Point> point_of(const Space& space,
                                            const std::map<std::string, std::string>& values);

}  // namespace berth::runtime
