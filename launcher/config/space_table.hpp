// A study's [space], and its parameters' values as text.
#pragma once

#include <map>

#include "policies/tuning/space.hpp"

namespace berth::launcher {

class Setting;

/// Throws InputError.
[[nodiscard]] Space read_space(const Setting& table);

/// What a trial is given for each parameter.
[[nodiscard]] std::vector<std::string> values_at(const Space& space, const Point& point);

/// None if a parameter that counts is absent, or has a value outside the space.
[[nodiscard]] std::optional<Point> point_of(const Space& space,
                                            const std::map<std::string, std::string>& values);

}  // namespace berth::launcher
