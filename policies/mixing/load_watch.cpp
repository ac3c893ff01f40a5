#include "policies/mixing/load_watch.hpp"

#include <cmath>
#include <utility>

namespace berth {
namespace {

constexpr double most_headroom = 4;
constexpr double headroom_step = 1.25;
constexpr double rung = 1.1;
constexpr double least_load = 1e-3;

/// Fewer say too little of a rate, unless they took long to come.
constexpr std::int64_t fewest_requests = 50;
constexpr Seconds longest_count = 5;
constexpr double fewest_misses = 5;

}  // namespace

LoadWatch::LoadWatch(Seconds hold, double on_time_target, double expected, Time start)
    : hold_(hold), allowed_share_(1 - on_time_target), last_{start}, peaks_{{start, expected}} {}

void LoadWatch::add(const Tally& tally, bool is_settled) {
    const Seconds length = tally.time - last_.time;
    if (!is_settled) last_.missed = tally.missed;
    if (length <= 0 || (tally.offered - last_.offered < fewest_requests &&
                        length < std::min(hold_, longest_count))) {
        return;
    }
    const Tally before = std::exchange(last_, tally);
    const auto offered = static_cast<double>(tally.offered - before.offered);
    const auto missed = static_cast<double>(tally.missed - before.missed);
    const double rate = offered / length;

    // A rise of the load explains misses by itself.
    const bool has_risen = rate > load();
    while (!peaks_.empty() && peaks_.back().rate <= rate) peaks_.pop_back();
    peaks_.push_back({tally.time, rate});
    while (peaks_.front().time < tally.time - hold_) peaks_.pop_front();

    if (!has_risen && missed >= std::max(fewest_misses, 2 * allowed_share_ * offered)) {
        headroom_ = std::min(most_headroom, headroom_ * headroom_step);
        pressed_at_ = tally.time;
    } else if (tally.time >= pressed_at_ + hold_) {
        headroom_ = std::max(usual_headroom, headroom_ / headroom_step);
        pressed_at_ = tally.time;
    }
}

double LoadWatch::load() const {
    return std::pow(
        rung, std::ceil(std::log(std::max(peaks_.front().rate, least_load)) / std::log(rung)));
}

}  // namespace berth
