// The forms in which a sweep's values are written. Each function throws InputError.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "launcher/input/toml_file.hpp"

namespace berth {

/// A value for each of some parameters.
using Point = std::vector<std::string>;

/// In doubles, since lists of modest length cross to more than an integer holds.
struct SweepSize {
    double points = 0;
    double bytes = 0;  ///< Of every point's "name=value," for every parameter.
};

/// Parameters that change together. Its size is known without making its points.
struct Axis {
    std::vector<std::string> parameters;
    SweepSize size;
    std::function<Point(std::size_t index)> point;
};

/// Refuses points that are listed twice; `places` has where each was written.
[[nodiscard]] Axis axis_of(std::vector<std::string> parameters, std::vector<Point> points,
                           const std::vector<Where>& places);

/// A list, one value, `{ from = 1, to = 5 }` or Python's `{ range = [1, 6] }`.
[[nodiscard]] Axis read_values(const Setting& setting);

/// A point for each row. A heading that differs from one of `placeholders` only in case, spaces or
/// hyphens stands for it.
[[nodiscard]] Axis read_rows(const Setting& path, const std::filesystem::path& base,
                             const std::vector<std::string>& placeholders);

}  // namespace berth
