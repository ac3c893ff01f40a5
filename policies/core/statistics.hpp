#pragma once

#include <algorithm>
#include <cassert>
#include <vector>

namespace berth {

/// Requires at least one value.
[[nodiscard]] inline double median(std::vector<double> values) {
    assert(!values.empty());
    const auto upper = values.begin() + std::ssize(values) / 2;
    std::nth_element(values.begin(), upper, values.end());
    if (values.size() % 2 == 1) return *upper;
    return (*std::max_element(values.begin(), upper) + *upper) / 2;
}

}  // namespace berth
