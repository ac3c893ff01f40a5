#include "policies/serving/recent_arrivals.hpp"

namespace berth {

bool RecentArrivals::add(const Arrival& arrival) {
    constexpr std::size_t most = 4096;
    constexpr std::size_t reviews_in_a_memory = 4;
    arrivals_.push_back(arrival);
    while (arrivals_.size() > most || arrivals_.front().time < arrival.time - memory_) {
        arrivals_.pop_front();
    }
    if (--arrivals_until_review_ > 0 && arrival.time < review_at_) return false;
    arrivals_until_review_ = std::clamp(arrivals_.size(), fewest, most / reviews_in_a_memory);
    review_at_ = arrival.time + memory_ / reviews_in_a_memory;
    return true;
}

double RecentArrivals::rate() const {
    return static_cast<double>(arrivals_.size() - 1) /
           std::max(1e-9, arrivals_.back().time - arrivals_.front().time);
}

SizeMix RecentArrivals::sizes() const {
    return sizes_of(std::vector(arrivals_.begin(), arrivals_.end())).coarse();
}

}  // namespace berth
