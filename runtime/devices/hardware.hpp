#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "policies/cluster/layout.hpp"
#include "runtime/base/environment.hpp"
#include "runtime/devices/amd_gpus.hpp"
#include "runtime/devices/nvml.hpp"

namespace berth {

/// What one worker finds on its node.
struct Hardware {
    Inventory inventory;
    std::unique_ptr<Nvml> nvml;  ///< Null without NVIDIA's driver.
    std::vector<AmdGpu> amd_gpus;
    std::vector<std::string> nvml_uuids;  ///< All that it can meter, even if it may not use them.
    std::filesystem::path sysfs_root;
    std::vector<std::string> warnings;
};

/// Honours CUDA_VISIBLE_DEVICES and its AMD likes, and berth's own BERTH_NODE_NAME,
/// BERTH_NVML_LIBRARY and BERTH_SYSFS_ROOT. Undoes mpirun's default binding of this process.
[[nodiscard]] Hardware find_hardware(const Environment& environment);

[[nodiscard]] std::string host_name();

}  // namespace berth
