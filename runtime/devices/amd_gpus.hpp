// AMD's GPUs, as the amdgpu driver shows them in sysfs. They are metered, but are not slots.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "runtime/base/environment.hpp"
#include "runtime/devices/answer.hpp"

namespace berth {

/// What has one power sensor: a GPU, or both dies of an MI250.
struct AmdGpu {
    std::string pci_address;  ///< As in "0000:c1:00.0".
    std::filesystem::path device;
    std::filesystem::path hwmon;
    bool is_apu = false;      ///< Its power includes the processor's.
    bool is_visible = false;  ///< This process may compute on it, or on one of its dies.

    [[nodiscard]] Answer microwatts() const;
};

/// All of the node's, in PCI order. Honours ROCR_VISIBLE_DEVICES and then HIP_VISIBLE_DEVICES.
[[nodiscard]] std::vector<AmdGpu> find_amd_gpus(const std::filesystem::path& sysfs_root,
                                                const Environment& environment);

}  // namespace berth
