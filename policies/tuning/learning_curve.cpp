#include "policies/tuning/learning_curve.hpp"

#include <algorithm>
#include <numeric>

namespace berth {

void LearningCurve::add(Reading reading) {
    while (!readings_.empty() && readings_.back().progress >= reading.progress) {
        readings_.pop_back();
    }
    const std::size_t count = readings_.size();
    if (count >= 2 && readings_.back().progress < finest_spacing * readings_[count - 2].progress) {
        readings_.pop_back();
    }
    readings_.push_back(reading);
}

std::vector<double> LearningCurve::losses_at(const std::vector<double>& rungs) const {
    std::vector<double> losses;
    for (const double rung : rungs) {
        const auto last = std::ranges::lower_bound(readings_, rung, {}, &Reading::progress);
        if (last == readings_.end()) break;
        const auto first =
            std::ranges::upper_bound(readings_.begin(), last, 0.9 * rung, {}, &Reading::progress);
        const double sum = std::transform_reduce(first, last + 1, 0.0, std::plus(),
                                                 [](const Reading& one) { return one.loss; });
        losses.push_back(sum / static_cast<double>(last + 1 - first));
    }
    return losses;
}

}  // namespace berth
