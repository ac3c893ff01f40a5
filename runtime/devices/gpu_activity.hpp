#pragma once

#include <array>
#include <optional>

#include "policies/scheduling/events.hpp"
#include "runtime/devices/nvml.hpp"

namespace berth {

/// What one GPU has been doing. From Hopper on, NVML's performance monitor gives the throughput of
/// its arithmetic units and its memory; before that, only the time for which each was in use.
class GpuActivity {
public:
    GpuActivity(const Nvml& nvml, Nvml::Device device);
    GpuActivity(const GpuActivity&) = delete;
    GpuActivity& operator=(const GpuActivity&) = delete;
    ~GpuActivity();

    /// Since the last call, which should be 100 ms ago or more. Nothing if the GPU does not tell.
    [[nodiscard]] std::optional<Utilisation> read();

private:
    void add_throughput(Utilisation& use);

    const Nvml* nvml_;
    Nvml::Device device_;
    std::array<void*, 2> samples_{};  ///< The earlier and the later.
    bool has_monitor_ = false;
};

}  // namespace berth
