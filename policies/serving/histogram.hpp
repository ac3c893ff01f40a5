#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "policies/core/time.hpp"

namespace berth {

/// Counts of latencies, each to within 1% of itself, from a microsecond to days.
class LatencyHistogram {
public:
    void add(Seconds latency, std::int64_t count = 1);

    [[nodiscard]] std::int64_t count() const { return count_; }

    /// The least latency that this share of the requests is within; NaN if there are none.
    [[nodiscard]] Seconds quantile(double share) const;

    /// The buckets that are not empty, by rising latency.
    [[nodiscard]] std::vector<std::pair<Seconds, std::int64_t>> buckets() const;

private:
    std::vector<std::int64_t> counts_;
    std::int64_t count_ = 0;
};

}  // namespace berth
