// Estimates of what meters failed to read, so that no budget counts missing energy as 0.
#pragma once

#include <optional>

#include "policies/accounting/meter_scope.hpp"

namespace berth {

/// A working meter reports every second, so one that is silent for this long has failed.
inline constexpr Seconds longest_meter_silence = 5;

/// A gap is estimated at the meter's mean power so far. A meter's first minute may all be idle, so
/// until then the estimate is no less than the rated power.
class GapFiller {
public:
    /// Meters that the filler has not met before are expected to give readings from `start`.
    void expect(std::size_t meter_count, Time start);

    /// Takes each meter's readings in order of time, and returns what to charge: an estimate for
    /// one that is missing, less what has been advanced. Nothing if there can be no estimate.
    [[nodiscard]] std::optional<MeterReading> fill(const MeterScope& meter, MeterReading reading);

    /// An estimate for a meter that has been silent up to `end`, which its later readings repay.
    /// Nothing if there can be no estimate.
    [[nodiscard]] std::optional<MeterReading> advance(const MeterScope& meter, MeterId id,
                                                      Time end);

    /// The end of the meter's last reading, missing or not.
    [[nodiscard]] Time read_to(MeterId meter) const { return pasts_[meter].read_to; }

    /// The time for which estimates stand, summed over meters.
    [[nodiscard]] Seconds estimated_seconds() const;

private:
    struct Past {
        Time read_to = 0;
        Time advanced_to = 0;
        Microjoules advanced = 0;
        Microjoules energy_read = 0;
        Seconds seconds_read = 0;
        Seconds seconds_missed = 0;
        bool is_working = true;
    };

    [[nodiscard]] std::optional<MeterReading> estimate(const MeterScope& meter,
                                                       MeterReading gap) const;

    IdVector<MeterId, Past> pasts_;
};

}  // namespace berth
