#pragma once

#include <array>
#include <memory>
#include <optional>

#include "policies/scheduling/events.hpp"
#include "runtime/devices/nvml.hpp"

namespace berth::runtime {

/// What one NVIDIA GPU has been doing. From Hopper on, NVML's performance monitor gives the
/// throughput of its arithmetic units and its memory; before that, only the time for which each was
/// in use.
class GpuActivity {
public:
    GpuActivity(std::shared_ptr<const Nvml> nvml, Nvml::Device device)
        : nvml_(std::move(nvml)), device_(device) {}

    /// The use since the last call, which should be 100 ms ago or more. Nothing at the first call,
    /// or if the GPU does not report it.
    [[nodiscard]] std::optional<Utilisation> operator()();

private:
    [[nodiscard]] bool start_monitor();
    void add_throughput(Utilisation& use);

    std::shared_ptr<const Nvml> nvml_;
    Nvml::Device device_;
    std::array<nvml_abi::Sample, 2> samples_{};  ///< The earlier and the later sample; never freed.
    std::optional<bool> has_monitor_;
};

}  // namespace berth::runtime
