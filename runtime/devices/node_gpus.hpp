#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "runtime/devices/gpu_backend.hpp"

namespace berth::runtime {

/// The GPUs of every vendor that one worker finds.
struct NodeGpus {
    std::vector<Gpu> usable;
    std::vector<std::string> reachable;
    std::vector<std::string> fit_for_mps;
    std::map<std::string, std::shared_ptr<const GpuBackend>> backends;  ///< By board.
    std::vector<std::string> warnings;
    std::string refusal;      ///< Why no run may start here, and the remedy; empty if one may.
    bool lacks_nvml = false;  ///< NVML was looked for, and is not there.

    [[nodiscard]] std::vector<std::string> board_uuids() const;

    /// Empty unless `uuid` is a GPU with counters of its own.
    [[nodiscard]] ReadActivity activity_of(const std::string& uuid) const;
};

/// Gives up on a driver that is silent for BERTH_DRIVER_TIMEOUT seconds. There is a refusal too if
/// the worker was given GPUs and can use none, since its jobs would then run on CPUs.
[[nodiscard]] NodeGpus find_gpus(GpuSearch search);

}  // namespace berth::runtime
