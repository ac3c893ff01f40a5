#include "policies/accounting/gap_filler.hpp"

#include <algorithm>

namespace berth {
namespace {

constexpr Seconds shortest_trusted_past = 60;

}  // namespace

void GapFiller::expect(std::size_t meter_count, Time start) {
    while (pasts_.size() < meter_count) pasts_.add({.read_to = start, .advanced_to = start});
}

std::optional<MeterReading> GapFiller::fill(const MeterScope& meter, MeterReading reading) {
    Past& past = pasts_[reading.meter];
    past.read_to = reading.interval.end;
    past.is_working = reading.source != ReadingSource::missing;
    if (past.is_working) {
        past.energy_read += reading.energy;
        past.seconds_read += reading.interval.length();
    } else if (const auto estimated = estimate(meter, reading)) {
        past.seconds_missed += reading.interval.length();
        reading = *estimated;
    } else {
        return std::nullopt;
    }
    const Microjoules repaid = std::min(past.advanced, reading.energy);
    past.advanced -= repaid;
    reading.energy -= repaid;
    return reading;
}

std::optional<MeterReading> GapFiller::advance(const MeterScope& meter, MeterId id, Time end) {
    Past& past = pasts_[id];
    past.is_working = false;
    const Time start = std::max(past.read_to, past.advanced_to);
    const auto estimated = estimate(meter, {id, {start, std::max(start, end)}});
    if (estimated) {
        past.advanced_to = estimated->interval.end;
        past.advanced += estimated->energy;
    }
    return estimated;
}

Seconds GapFiller::estimated_seconds() const {
    Seconds sum = 0;
    for (const Past& past : pasts_) {
        sum += past.seconds_missed + std::max(0.0, past.advanced_to - past.read_to);
    }
    return sum;
}

std::optional<MeterReading> GapFiller::estimate(const MeterScope& meter, MeterReading gap) const {
    gap.source = ReadingSource::estimated;
    gap.energy = 0;
    if (meter.rest_of_node && pasts_[*meter.rest_of_node].is_working) return gap;

    const Past& past = pasts_[gap.meter];
    const Seconds seconds = gap.interval.length();
    const bool has_past = past.energy_read > 0 && past.seconds_read > 0;
    if (!has_past && !meter.rated) return std::nullopt;
    if (has_past) gap.energy = from_watts(to_joules(past.energy_read) / past.seconds_read, seconds);
    if (meter.rated && (!has_past || past.seconds_read < shortest_trusted_past)) {
        gap.energy = std::max(gap.energy,
                              from_watts(meter.rated->watts, seconds) +
                                  from_watts(meter.rated->watts_per_busy_thread, gap.busy_seconds));
    }
    return gap;
}

}  // namespace berth
