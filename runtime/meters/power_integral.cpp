#include "runtime/meters/power_integral.hpp"

#include <utility>

namespace berth::runtime {
namespace {

/// Samples are due every 0.1 s; one that is older than this says little about now.
constexpr Seconds longest_hold = 0.25;

}  // namespace

void PowerIntegral::add(Time now, double watts) {
    if (now < reached_) return;
    energy_ += from_watts((last_watts_.value_or(watts) + watts) / 2, now - reached_);
    reached_ = now;
    last_watts_ = watts;
}

bool PowerIntegral::hold_to_edge(Time edge) {
    if (!last_watts_ || edge < reached_ || edge - reached_ > longest_hold) return false;
    add(edge, *last_watts_);
    last_watts_.reset();
    return true;
}

std::optional<Microjoules> PowerIntegral::take(Time end) {
    if (reached_ < end) return std::nullopt;
    return std::exchange(energy_, 0);
}

}  // namespace berth::runtime
