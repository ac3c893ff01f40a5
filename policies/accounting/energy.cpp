#include "policies/accounting/energy.hpp"

#include <cmath>

namespace berth {

Microjoules from_watts(double watts, Seconds seconds) {
    return std::llround(watts * seconds * microjoules_per_joule);
}

Energy& Energy::operator+=(const Energy& other) {
    measured += other.measured;
    estimated += other.estimated;
    missing_seconds += other.missing_seconds;
    return *this;
}

EnergySource Energy::source() const {
    if (missing_seconds > 0) return EnergySource::missing;
    return estimated > 0 ? EnergySource::estimated : EnergySource::measured;
}

Microjoules CpuPowerModel::energy(double threads, Seconds seconds,
                                  Seconds busy_thread_seconds) const {
    return from_watts(idle_watts_per_thread * threads, seconds) +
           from_watts(busy_watts_per_thread - idle_watts_per_thread, busy_thread_seconds);
}

}  // namespace berth
