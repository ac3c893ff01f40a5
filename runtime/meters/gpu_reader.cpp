#include "runtime/meters/gpu_reader.hpp"

#include <fmt/format.h>

namespace berth::runtime {
namespace {

/// A counter's next answer covers the gap exactly, so it is worth a longer wait than power is.
constexpr Seconds longest_wait_for_counter = 30;
constexpr Seconds longest_wait_for_power = 5;

}  // namespace

GpuReader::GpuReader(const GpuSensors& sensors)
    : thread_([sensors, last_count = std::optional<Answer>()]() mutable {
          return fetch(sensors, last_count);
      }) {}

/// Asks no more than the meter will use, since each call may be slow.
GpuReader::Figures GpuReader::fetch(const GpuSensors& sensors, std::optional<Answer>& last_count) {
    const Seconds start = monotonic_seconds();
    Figures figures;
    if (!last_count || !last_count->is_unsupported()) figures.microjoules = sensors.microjoules();
    figures.time = monotonic_seconds();
    figures.counter_rose = figures.microjoules.value > last_count.value_or(Answer{}).value;
    last_count = figures.microjoules;

    // Beside a counter that works, power is only a stand-by.
    if (!figures.counter_rose || figures.time - start < prompt) {
        figures.microwatts = sensors.microwatts();
        if (!figures.counter_rose) figures.time = monotonic_seconds();
        if (!figures.microwatts.value) {
            figures.limit_microwatts = sensors.limit_microwatts();
            figures.busy_percent = sensors.busy_percent();
        }
    }
    return figures;
}

GpuSensors GpuReader::relay(GpuSensors sensors, const Clock& clock) const {
    sensors.microjoules = [this] { return figures_.microjoules; };
    sensors.microwatts = [this] { return figures_.microwatts; };
    sensors.limit_microwatts = [this] { return figures_.limit_microwatts; };
    sensors.busy_percent = [this] { return figures_.busy_percent; };
    sensors.known_until = [this, &clock](Time /*now*/) { return clock.at(figures_.time); };
    return sensors;
}

void GpuReader::ask() {
    collect();
    thread_.ask();
}

void GpuReader::collect() {
    if (std::optional<Figures> fresh = thread_.take()) figures_ = std::move(*fresh);
    const std::optional<Seconds> asked_at = thread_.asked_at();
    const Seconds longest = lacks_counter() ? longest_wait_for_power : longest_wait_for_counter;
    if (asked_at && monotonic_seconds() - *asked_at > longest) note_hang(*asked_at);
}

bool GpuReader::awaits(Seconds since, Seconds deadline) {
    collect();
    if (figures_.time >= since) return false;
    thread_.ask();
    // A fetch that has been out for longer than there is to wait will hardly end now.
    const Seconds asked_at = thread_.asked_at().value_or(since);
    if (monotonic_seconds() < deadline && since - asked_at <= deadline - since) return true;
    note_hang(asked_at);
    return false;
}

void GpuReader::note_hang(Seconds asked_at) {
    const Seconds now = monotonic_seconds();
    const Answer silence{
        .failure = fmt::format("its driver has not answered for {:.0f} s", now - asked_at),
        .is_hung = true};
    figures_ = {.time = now, .microjoules = silence, .microwatts = silence};
}

}  // namespace berth::runtime
