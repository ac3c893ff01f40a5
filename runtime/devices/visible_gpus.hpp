// CUDA_VISIBLE_DEVICES and its likes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/environment.hpp"

namespace berth::runtime {

inline constexpr const char* cuda_devices = "CUDA_VISIBLE_DEVICES";
inline constexpr const char* hip_devices = "HIP_VISIBLE_DEVICES";
inline constexpr const char* rocr_devices = "ROCR_VISIBLE_DEVICES";
inline constexpr const char* opencl_devices = "GPU_DEVICE_ORDINAL";

/// A list that a worker has inherited. One with no entries hides every GPU.
struct DeviceList {
    std::string variable;
    std::string value;
    std::vector<std::string> entries;  ///< Up to the first that means none, such as -1.

    /// Nothing if the variable is not set.
    [[nodiscard]] static std::optional<DeviceList> in(const Environment& environment,
                                                      const char* variable);

    /// As in "CUDA_VISIBLE_DEVICES=0,1".
    [[nodiscard]] std::string text() const;

    /// The place among `ids` of the GPU that an entry names: by its index, or by a start of its id
    /// that no other has. Throws GpuFault if there is none, where CUDA and ROCm would quietly drop
    /// the rest of the list.
    [[nodiscard]] std::size_t place_of(const std::string& entry,
                                       const std::vector<std::string>& ids) const;

    [[noreturn]] void reject(const std::string& entry, std::size_t gpu_count) const;
};

}  // namespace berth::runtime
