#include "policies/serving/latency_by_width.hpp"

#include <cmath>

namespace berth {

Width width_of(double size_ratio) {
    return static_cast<Width>(std::lround(2 * std::log2(size_ratio)));
}

double size_ratio_of(Width width) {
    return std::exp2(width / 2.0);
}

void LatencyByWidth::set(Width width, SharedLatencyModel model) {
    (width == 0 ? profiled_ : others_[width]) = std::move(model);
    guesses_.clear();
}

void LatencyByWidth::forget(Width width) {
    others_.erase(width);
    guesses_.clear();
}

const SharedLatencyModel& LatencyByWidth::known_or_guessed(Width width) const {
    if (const auto known = others_.find(width); known != others_.end()) return known->second;
    SharedLatencyModel& guessed = guesses_[width];
    if (!guessed) guessed = guess(width);
    return guessed;
}

SharedLatencyModel LatencyByWidth::guess(Width width) const {
    std::map<Width, SharedLatencyModel> known = others_;
    known[0] = profiled_;
    const auto wider = known.upper_bound(width);
    if (wider == known.end()) return known.rbegin()->second;
    const double share = size_ratio_of(width - wider->first);
    if (wider != known.begin()) {
        const SharedLatencyModel& narrower = std::prev(wider)->second;
        if (narrower->mean(1) >= share * wider->second->mean(1)) return narrower;
    }
    return std::make_shared<LatencyModel>(wider->second->slowed_by(share));
}

}  // namespace berth
