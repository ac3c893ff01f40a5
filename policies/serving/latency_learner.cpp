#include "policies/serving/latency_learner.hpp"

#include <cmath>

#include "policies/core/statistics.hpp"

namespace berth {
namespace {

constexpr std::size_t remembered_calls = 64;
constexpr double level_gain = 0.1;
constexpr double shape_gain = 0.03;
constexpr double kept_share = 0.95;

/// The step towards a ratio, in which a stall counts as no more than a doubling.
double step(double ratio, double gain) {
    return std::pow(std::clamp(ratio, 0.5, 2.0), gain);
}

}  // namespace

LatencyLearner::LatencyLearner(const LatencyModel& profile) {
    for (const auto& [items, samples] : profile.rows()) {
        const Seconds time = typical_.emplace_back(Typical{items, median(samples)}).time;
        for (const Seconds sample : samples) factors_.push_back(sample / time);
    }
    // Thinned evenly, so that each new call counts for as much as the later ones will.
    std::ranges::sort(factors_);
    std::deque<double> thinned;
    const std::size_t kept = std::min(factors_.size(), remembered_calls / 2);
    for (std::size_t i = 0; i < kept; ++i) {
        thinned.push_front(factors_[(2 * i + 1) * factors_.size() / (2 * kept)]);
    }
    factors_ = std::move(thinned);
}

void LatencyLearner::add(std::size_t items, Seconds time) {
    auto above = std::ranges::lower_bound(typical_, items, {}, &Typical::items);
    if (above == typical_.end()) --above;
    auto nearest = above;
    Seconds expected =
        above->time * std::max(1.0, static_cast<double>(items) / static_cast<double>(above->items));
    if (above != typical_.begin() && items < above->items) {
        const auto below = above - 1;
        const double place = static_cast<double>(items - below->items) /
                             static_cast<double>(above->items - below->items);
        expected = std::lerp(below->time, above->time, place);
        if (place < 0.5) nearest = below;
    }
    const double factor = std::max(time, 1e-9) / expected;
    if (factors_.size() == remembered_calls) factors_.pop_front();
    factors_.push_back(factor);
    nearest->time *= step(factor / level_, shape_gain);
    level_ *= step(factor / level_, level_gain);
}

LatencyModel LatencyLearner::model() const {
    std::vector<double> factors(factors_.begin(), factors_.end());
    std::ranges::sort(factors);
    const double most =
        factors[static_cast<std::size_t>(kept_share * static_cast<double>(factors.size() - 1))];
    std::vector<LatencyModel::Row> rows;
    for (const auto& [items, time] : typical_) {
        LatencyModel::Row& row = rows.emplace_back(LatencyModel::Row{items});
        for (const double factor : factors) row.samples.push_back(time * std::min(factor, most));
    }
    return LatencyModel(std::move(rows));
}

}  // namespace berth
