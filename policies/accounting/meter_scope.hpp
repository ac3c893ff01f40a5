// What a meter covers, and how much of a reading is the run's own. The rest was drawn by hardware
// that the run does not hold, such as other users' MIG devices and cores.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "policies/accounting/energy.hpp"
#include "policies/core/ids.hpp"

namespace berth {

/// What a meter's hardware is taken to draw, going by its ratings alone.
struct RatedPower {
    double watts = 0;
    double watts_per_busy_thread = 0;  ///< Added to `watts`.
};

struct MeterScope {
    bool is_gpu = false;
    /// Power above idle is shared by CPU time. Otherwise all power is shared by reservation.
    bool follows_cpu_time = false;
    std::optional<double> idle_watts;
    double held = 1;     ///< The share of the metered hardware that the run holds.
    double threads = 0;  ///< The hardware threads under the meter, held or not.
    std::vector<std::pair<SlotId, double>> shares;  ///< Each slot's share of the held part.
    std::optional<RatedPower> rated;
    std::optional<MeterId> rest_of_node;  ///< The meter that counts whatever this one misses.

    [[nodiscard]] bool is_wholly_held() const { return held >= 1; }

    /// Whether the run's part of a reading depends on how much CPU time its slots used.
    [[nodiscard]] bool is_held_by_cpu_time() const { return follows_cpu_time && !is_wholly_held(); }
};

struct MeterReading {
    MeterId meter{};
    Interval interval;
    Microjoules energy = 0;
    ReadingSource source{};
    Seconds busy_seconds = 0;  ///< CPU time that all processes used under the meter.
};

struct HeldPart {
    Microjoules energy = 0;
    Microjoules baseline = 0;  ///< The part of `energy` that the hardware draws when idle.
    Seconds busy_seconds = 0;
};

/// Idle power goes by the share that is held, and a processor's or memory's power above that by
/// CPU time, of which the run's slots used `own_cpu_seconds`.
[[nodiscard]] HeldPart held_part(const MeterScope& meter, const MeterReading& reading,
                                 Seconds own_cpu_seconds);

}  // namespace berth
