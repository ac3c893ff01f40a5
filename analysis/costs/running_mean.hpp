#pragma once

#include <cmath>
#include <cstddef>

#include "base/unknown.hpp"

namespace berth::analysis {

/// Unlike a sum divided by a count, the mean of equal values is that very value.
struct RunningMean {
    double value = unknown;
    std::size_t count = 0;

    void add(double term) { add({term, 1}); }

    void add(const RunningMean& other) {
        if (other.count == 0) return;
        count += other.count;
        if (count == other.count || !std::isfinite(other.value)) {
            value = other.value;
        } else if (std::isfinite(value)) {
            value += (other.value - value) * static_cast<double>(other.count) /
                     static_cast<double>(count);
        }
    }
};

}  // namespace berth::analysis
