// Keeps the thread pools of a rank's maths libraries to the CPU time that the rank really has.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.hpp"

namespace berth::runtime {

/// How many CPUs' worth of time a process may use: the least quota of its cgroup and those above
/// that, in cgroup v1 or v2. `cgroups` is its /proc/PID/cgroup. Infinite if there is no quota.
[[nodiscard]] double cpu_quota(const std::filesystem::path& sysfs_root, std::string_view cgroups);

/// Lowers each inherited thread count to `threads`, and removes what would pin threads to cores
/// that were chosen for the whole allocation. Variables that `kept` names stay as they are.
void fit_threads(Environment& environment, int threads, const std::vector<std::string>& kept);

}  // namespace berth::runtime
