#include "policies/serving/histogram.hpp"

#include <cmath>

namespace berth {
namespace {

constexpr Seconds shortest = 1e-6;
constexpr Seconds longest = 1e6;
constexpr double log_width = 0.0198;

}  // namespace

void LatencyHistogram::add(Seconds latency, std::int64_t count) {
    const Seconds within = std::fmin(std::fmax(latency, shortest), longest);
    const auto bucket =
        static_cast<std::size_t>(std::lround(std::log(within / shortest) / log_width));
    if (bucket >= counts_.size()) counts_.resize(bucket + 1);
    counts_[bucket] += count;
    count_ += count;
}

Seconds LatencyHistogram::quantile(double share) const {
    std::int64_t within = 0;
    for (const auto& [latency, count] : buckets()) {
        within += count;
        if (static_cast<double>(within) >= share * static_cast<double>(count_)) return latency;
    }
    return NAN;
}

std::vector<std::pair<Seconds, std::int64_t>> LatencyHistogram::buckets() const {
    std::vector<std::pair<Seconds, std::int64_t>> filled;
    for (std::size_t bucket = 0; bucket < counts_.size(); ++bucket) {
        if (counts_[bucket] == 0) continue;
        filled.emplace_back(shortest * std::exp(log_width * static_cast<double>(bucket)),
                            counts_[bucket]);
    }
    return filled;
}

}  // namespace berth
