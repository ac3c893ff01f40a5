#pragma once

#include "runtime/devices/driver_thread.hpp"
#include "runtime/devices/gpu_backend.hpp"

namespace berth::runtime {

/// Fetches one GPU's figures on a thread of its own, and keeps the latest. Times are monotonic.
class GpuReader {
public:
    explicit GpuReader(const GpuSensors& sensors);

    /// The same sensors, answering at once with the latest figures. The reader must outlive them.
    [[nodiscard]] GpuSensors relay(GpuSensors sensors, const Clock& clock) const;

    /// Starts a fetch, unless one is under way.
    void ask();

    /// Takes in a fetch that has ended. If one has been out for too long, the sensors say so.
    void collect();

    /// Whether figures from after `since` are still to come by `deadline`; it asks for them if need
    /// be. Where none will, the sensors say that the GPU is hung.
    [[nodiscard]] bool awaits(Seconds since, Seconds deadline);

    /// Whether a fetch that was started after `since` is still out.
    [[nodiscard]] bool is_expected(Seconds since) const { return thread_.asked_at() >= since; }

    /// Whether the GPU's power must be sampled between readings.
    [[nodiscard]] bool lacks_counter() const { return !figures_.counter_rose; }

    /// How long a healthy driver may take.
    static constexpr Seconds prompt = 0.1;

private:
    struct Figures {
        Seconds time = -never;
        Answer microjoules;
        Answer microwatts;
        Answer limit_microwatts;
        Answer busy_percent;
        bool counter_rose = false;
    };

    [[nodiscard]] static Figures fetch(const GpuSensors& sensors,
                                       std::optional<Answer>& last_count);
    void note_hang(Seconds asked_at);

    Figures figures_;
    DriverThread<Figures> thread_;
};

}  // namespace berth::runtime
