#pragma once

#include <set>

#include "runtime/devices/gpu_backend.hpp"
#include "runtime/meters/meter.hpp"
#include "runtime/meters/power_integral.hpp"

namespace berth::runtime {

/// A GPU's energy counter; failing that its power, integrated; and failing that an estimate from
/// its power limit or its rated power.
class GpuMeter final : public Meter {
public:
    explicit GpuMeter(GpuSensors sensors) : sensors_(std::move(sensors)) {}

    void restart(Time now) override;
    std::optional<Reading> read(const Window& window) override;
    [[nodiscard]] Time known_until(Time now) const override { return sensors_.known_until(now); }
    [[nodiscard]] std::string method() const override;
    [[nodiscard]] bool needs_polls() const override;
    void poll(Time now) override;
    void note_edge(Time now) override { integral_.hold_to_edge(now); }
    [[nodiscard]] bool is_lost() const override { return is_lost_; }

private:
    enum class Counter : std::uint8_t { works, stuck, absent };
    enum class Basis : std::uint8_t { counter, power, limit, rating };

    Answer ask(const GpuSensors::Ask& sensor);
    std::optional<Microjoules> count();
    std::optional<double> estimate_watts();
    std::optional<Reading> from_power(const Window& window);
    void forget_power(Time now);

    GpuSensors sensors_;
    Counter counter_ = Counter::works;
    std::optional<Microjoules> counted_;
    PowerIntegral integral_;
    Time power_read_at_ = -never;
    bool has_power_ = true;  ///< Power is read or estimated, or may yet be.
    bool is_lost_ = false;
    bool is_hung_ = false;
    bool knows_use_ = false;
    Basis basis_ = Basis::power;       ///< The weakest basis of any sample in `integral_`.
    Basis last_basis_ = Basis::power;  ///< The last sample's, which reaches into the next window.
    std::set<Basis> bases_used_;
};

}  // namespace berth::runtime
