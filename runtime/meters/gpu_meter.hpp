#pragma once

#include "runtime/devices/nvml.hpp"
#include "runtime/meters/meter.hpp"

namespace berth {

/// One physical GPU: its energy counter; failing that its power, integrated by trapezoids; and
/// failing that its power limit, as an estimate.
class GpuMeter final : public Meter {
public:
    GpuMeter(const Nvml& nvml, Nvml::Device device) : nvml_(&nvml), device_(device) {}

    void restart(Time now) override;
    std::optional<Reading> read(const Window& window) override;

private:
    Nvml::Answer integrate_power(Time now);
    std::optional<Reading> without_counter(const Window& window, const Nvml::Answer& power);

    const Nvml* nvml_;
    Nvml::Device device_;
    bool counter_works_ = true;
    std::optional<std::uint64_t> counted_millijoules_;
    Time integrated_to_ = 0;
    std::optional<double> last_watts_;
    Microjoules integral_ = 0;
};

}  // namespace berth
