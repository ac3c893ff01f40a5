#include "policies/tuning/learning_curve.hpp"

#include <algorithm>
#include <numeric>

namespace berth {

void LearningCurve::add(Reading reading) {
    while (!readings_.empty() && undoes(reading, readings_.back())) readings_.pop_back();
    const std::size_t count = readings_.size();
    if (count >= 2 && readings_.back().progress < finest_spacing * readings_[count - 2].progress) {
        readings_.pop_back();
    }
    readings_.push_back(reading);
}

std::vector<LearningCurve::Reading>::const_iterator LearningCurve::end_of_settled() const {
    return readings_.end() - (!readings_.empty() && readings_.back().is_open ? 1 : 0);
}

std::optional<LearningCurve::Place> LearningCurve::place_at(double progress) const {
    const auto end = end_of_settled();
    const auto found =
        std::ranges::lower_bound(readings_.begin(), end, progress, {}, &Reading::progress);
    if (found == end) return std::nullopt;
    return Place{found->fold, progress - found->fold_start};
}

std::optional<LearningCurve::Reading> LearningCurve::end_of(std::int32_t fold) const {
    const auto next = std::ranges::upper_bound(readings_, fold, {}, &Reading::fold);
    if (next == readings_.begin() || next == readings_.end()) return std::nullopt;
    return *std::prev(next);
}

std::vector<double> LearningCurve::losses_at(const std::vector<Place>& rungs) const {
    std::vector<double> losses;
    const auto begin = readings_.begin();
    const auto end = end_of_settled();
    for (const Place& rung : rungs) {
        auto last = std::ranges::lower_bound(begin, end, rung, {}, &Reading::place);
        if (last == end) break;
        if (last->fold > rung.fold && last != begin) --last;
        const auto first = std::ranges::upper_bound(
            begin, last, Place{rung.fold, 0.9 * rung.progress}, {}, &Reading::place);
        const double sum = std::transform_reduce(first, last + 1, 0.0, std::plus(),
                                                 [](const Reading& one) { return one.loss; });
        losses.push_back(sum / static_cast<double>(last + 1 - first));
    }
    return losses;
}

}  // namespace berth
