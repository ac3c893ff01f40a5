// Summary statistics. Each function requires at least one value.
#pragma once

#include <algorithm>
#include <cassert>
#include <cmath>
#include <numeric>
#include <vector>

namespace berth {

[[nodiscard]] inline double median(std::vector<double> values) {
    assert(!values.empty());
    const auto upper = values.begin() + std::ssize(values) / 2;
    std::nth_element(values.begin(), upper, values.end());
    if (values.size() % 2 == 1) return *upper;
    return (*std::max_element(values.begin(), upper) + *upper) / 2;
}

[[nodiscard]] inline double mean(const std::vector<double>& values) {
    assert(!values.empty());
    return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

/// The sum of the squared distances from the mean.
[[nodiscard]] inline double scatter(const std::vector<double>& values) {
    const double centre = mean(values);
    double sum = 0;
    for (const double value : values) sum += (value - centre) * (value - centre);
    return sum;
}

/// The sample standard deviation; 0 for a single value.
[[nodiscard]] inline double standard_deviation(const std::vector<double>& values) {
    return values.size() == 1 ? 0
                              : std::sqrt(scatter(values) / static_cast<double>(values.size() - 1));
}

}  // namespace berth
