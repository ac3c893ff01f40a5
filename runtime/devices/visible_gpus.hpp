#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "policies/cluster/cluster.hpp"

namespace berth {

using FindMigDevice = std::function<std::optional<Gpu>(const std::string& uuid)>;

/// The GPUs that a value of CUDA_VISIBLE_DEVICES leaves visible, by CUDA's rules: each entry is an
/// index, a UUID or a unique start of one, or a MIG device, and the first invalid one ends the
/// list.
[[nodiscard]] std::vector<Gpu> visible_gpus(std::string_view list,
                                            const std::vector<Gpu>& in_pci_order,
                                            const FindMigDevice& find_mig_device);

}  // namespace berth
