#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace berth::runtime {

/// The text of /proc/self/cgroup.
[[nodiscard]] std::string own_control_groups();

/// The folders in which a limit of that controller ("cpu" or "memory") on a process may stand:
/// those of its group and the groups above, in cgroup v1 and v2. `groups` is the process's
/// /proc/PID/cgroup. Some of the folders may not exist, as in a container, which sees its own group
/// at the top.
[[nodiscard]] std::vector<std::filesystem::path> control_group_folders(
    const std::filesystem::path& sysfs_root, std::string_view groups, std::string_view controller);

}  // namespace berth::runtime
