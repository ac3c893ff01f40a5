#include "runtime/devices/visible_gpus.hpp"

#include <algorithm>

#include "runtime/base/text.hpp"

namespace berth {
namespace {

std::optional<Gpu> whole_gpu(std::string_view entry, const std::vector<Gpu>& gpus) {
    if (const auto index = to_integer(entry)) {
        if (*index < 0 || *index >= std::ssize(gpus)) return std::nullopt;
        return gpus[static_cast<std::size_t>(*index)];
    }
    const auto matches = [&](const Gpu& gpu) { return gpu.uuid.starts_with(entry); };
    if (!entry.starts_with("GPU-") || std::ranges::count_if(gpus, matches) != 1) {
        return std::nullopt;
    }
    return *std::ranges::find_if(gpus, matches);
}

}  // namespace

std::vector<Gpu> visible_gpus(std::string_view list, const std::vector<Gpu>& in_pci_order,
                              const FindMigDevice& find_mig_device) {
    std::vector<Gpu> visible;
    for (const std::string_view entry : split(list, ", ")) {
        const std::optional<Gpu> gpu = entry.starts_with("MIG-")
                                           ? find_mig_device(std::string(entry))
                                           : whole_gpu(entry, in_pci_order);
        if (!gpu || std::ranges::count(visible, gpu->uuid, &Gpu::uuid) > 0) break;
        visible.push_back(*gpu);
    }
    return visible;
}

}  // namespace berth
