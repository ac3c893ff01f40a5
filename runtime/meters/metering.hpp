#pragma once

#include <list>
#include <optional>
#include <string>
#include <vector>

#include "runtime/devices/hardware.hpp"
#include "runtime/meters/duty.hpp"
#include "runtime/meters/gpu_reader.hpp"
#include "runtime/meters/sampler.hpp"

namespace berth::runtime {

/// A worker's meters, in real time. Whenever the sampler is due, every GPU's thread is asked for
/// its figures, and the sampler runs once the prompt ones have answered. So the readings of healthy
/// meters are of one instant, and a slow GPU falls behind by itself.
class Metering {
public:
    explicit Metering(const Clock& clock) : clock_(&clock) {}

    /// Returns warnings. `hardware` must outlive this.
    [[nodiscard]] std::vector<std::string> choose(const Hardware& hardware, const MeterDuty& duty);

    [[nodiscard]] std::size_t meter_count() const { return sampler_.meter_count(); }

    /// Only `start` and `finish` wait for the GPUs, and not for long.
    [[nodiscard]] Sample start(MeterId first);
    [[nodiscard]] Sample finish();

    /// A job on these GPUs starts or ends.
    void hurry(const std::vector<std::string>& board_uuids);

    /// When `serve` next has something to do.
    [[nodiscard]] Time due() const;
    [[nodiscard]] std::optional<Sample> serve();

private:
    struct Round {
        Seconds start = 0;  ///< On the monotonic clock.
        bool is_for_sample = false;
    };

    void read_every_gpu();

    const Clock* clock_;
    std::list<GpuReader> readers_;
    Sampler sampler_;
    std::optional<Round> round_;
};

}  // namespace berth::runtime
