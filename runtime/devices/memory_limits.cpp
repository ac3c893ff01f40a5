#include "runtime/devices/memory_limits.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "runtime/devices/control_groups.hpp"
#include "runtime/devices/sysfs.hpp"

namespace berth::runtime {
namespace {

/// Slurm sets one of its three variables, in mebibytes. 0 asks for all that the node has.
std::optional<double> granted_by_slurm(const Environment& environment, double installed) {
    const auto number = [&](const char* name) {
        return to_integer(lookup(environment, name).value_or(""));
    };
    const std::array grants{std::pair(number("SLURM_MEM_PER_NODE"), std::optional(1LL)),
                            std::pair(number("SLURM_MEM_PER_CPU"), number("SLURM_CPUS_ON_NODE")),
                            std::pair(number("SLURM_MEM_PER_GPU"), number("SLURM_GPUS_ON_NODE"))};
    for (const auto& [each, count] : grants) {
        if (!each || !count || *each < 0 || *count <= 0) continue;
        if (*each == 0) return installed;
        return static_cast<double>(*each) * static_cast<double>(*count) * (1U << 20U);
    }
    return std::nullopt;
}

double cap_of_control_groups(const std::filesystem::path& sysfs_root) {
    double cap = std::numeric_limits<double>::infinity();
    for (const auto& group : control_group_folders(sysfs_root, own_control_groups(), "memory")) {
        for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
            const Answer limit = number_in(group / file);
            if (limit.value) cap = std::min(cap, static_cast<double>(*limit.value));
        }
    }
    return cap;
}

}  // namespace

double MemoryLimits::held(double share_of_threads) const {
    return std::min({installed, cap, granted.value_or(installed * share_of_threads)});
}

MemoryLimits find_memory_limits(const Environment& environment,
                                const std::filesystem::path& sysfs_root) {
    const double installed =
        static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
    return {installed, granted_by_slurm(environment, installed), cap_of_control_groups(sysfs_root)};
}

}  // namespace berth::runtime
