// The forms in which a sweep's values are written. Each function throws InputError.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "launcher/config/toml_file.hpp"

namespace berth::launcher {

/// A value for each of some parameters.
using SweepPoint = std::vector<std::string>;

/// In doubles, since lists of modest length cross to more than an integer holds.
struct SweepSize {
    double points = 0;
    double bytes = 0;  ///< The length of "name=value,", summed over points and parameters.
};

/// Parameters that change together. Its size is known without making its points.
struct Axis {
    std::vector<std::string> parameters;
    SweepSize size;
    std::function<SweepPoint(std::size_t index)> point;
    double csv_bytes = 0;  ///< The size of the CSV files that the axis was read from.
};

/// Points that are written out one by one. They are packed, as there may be a million.
class ListedPoints {
public:
    explicit ListedPoints(std::string file) : file_(std::move(file)) {}

    void add(const SweepPoint& point, std::size_t line);

    /// Refuses a point that is listed twice.
    [[nodiscard]] Axis as_axis(std::vector<std::string> parameters) &&;

private:
    [[nodiscard]] std::string_view text_of(std::size_t index) const;
    [[nodiscard]] SweepPoint point_at(std::size_t index) const;

    std::string file_;
    std::string text_;  ///< The values, each ended by a zero byte, which none can hold.
    std::vector<std::size_t> starts_{0};
    std::vector<std::size_t> lines_;
};

/// Whether a table in a sweep is the `model` of `model.hidden = [16, 32]`, and not a range.
[[nodiscard]] bool is_group_of_parameters(const Setting& table);

/// A list, one value, `{ from = 1, to = 5 }` or Python's `{ range = [1, 6] }`.
[[nodiscard]] Axis read_values(const Setting& setting);

/// A point for each row. A heading that differs from one of `placeholders`, which are sorted, only
/// in case, spaces or hyphens stands for it.
[[nodiscard]] Axis read_rows(const Setting& path, const std::filesystem::path& base,
                             const std::vector<std::string>& placeholders);

}  // namespace berth::launcher
