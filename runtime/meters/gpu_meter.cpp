#include "runtime/meters/gpu_meter.hpp"

#include <utility>

namespace berth {
namespace {

/// The counter moves in steps about 100 ms apart; one that is flat for this long has stuck.
constexpr Seconds stuck_after = 2;

double to_watts(std::uint64_t milliwatts) {
    return static_cast<double>(milliwatts) / 1000;
}

}  // namespace

void GpuMeter::restart(Time now) {
    counted_millijoules_ = nvml_->energy_millijoules(device_).value;
    integrated_to_ = now;
    last_watts_.reset();
    integral_ = 0;
    integrate_power(now);
}

Nvml::Answer GpuMeter::integrate_power(Time now) {
    const Nvml::Answer power = nvml_->power_milliwatts(device_);
    if (power.value) {
        const double watts = to_watts(*power.value);
        integral_ += from_watts((last_watts_.value_or(watts) + watts) / 2, now - integrated_to_);
        integrated_to_ = now;
        last_watts_ = watts;
    }
    return power;
}

std::optional<Reading> GpuMeter::read(const Window& window) {
    const Nvml::Answer power = integrate_power(window.end);
    if (!counter_works_) return without_counter(window, power);

    const Nvml::Answer counter = nvml_->energy_millijoules(device_);
    const std::optional<std::uint64_t> before = counted_millijoules_;
    if (before && counter.value && *counter.value > *before) {
        counted_millijoules_ = counter.value;
        integrated_to_ = window.end;
        integral_ = 0;
        return Reading{static_cast<Microjoules>(*counter.value - *before) * 1000,
                       ReadingSource::counter};
    }

    const bool flat = counter.value && counter.value == before;
    const bool is_stuck = flat && window.length() >= stuck_after;
    counter_works_ = !counter.unsupported && !is_stuck;
    if (counter_works_ && (flat || !counter.value) && !window.must_close) return std::nullopt;

    // A counter that fell was reset with the driver. It counts on from its new value.
    const std::optional<Reading> reading = without_counter(window, power);
    if (reading) counted_millijoules_ = counter.value;
    return reading;
}

std::optional<Reading> GpuMeter::without_counter(const Window& window, const Nvml::Answer& power) {
    if (power.value) return Reading{std::exchange(integral_, 0), ReadingSource::sampled};
    if (!power.unsupported) return std::nullopt;
    const auto limit = nvml_->power_limit_milliwatts(device_).value;
    if (!limit) return Reading{};
    return Reading{from_watts(to_watts(*limit), window.length()), ReadingSource::estimated};
}

}  // namespace berth
