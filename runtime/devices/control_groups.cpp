#include "runtime/devices/control_groups.hpp"

#include <algorithm>

#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace berth::runtime {

std::string own_control_groups() {
    return read_system_file("/proc/self/cgroup").value_or("");
}

std::vector<std::filesystem::path> control_group_folders(const std::filesystem::path& sysfs_root,
                                                         std::string_view groups,
                                                         std::string_view controller) {
    std::string_view in_v1;
    std::string_view in_v2;
    // A line is as "4:cpu,cpuacct:/slurm/job", and has no controllers in v2.
    for (const std::string_view line : split(groups, "\n")) {
        const std::string_view rest = line.substr(line.find(':') + 1);
        const auto controllers = split(rest.substr(0, rest.find(':')), ",");
        const std::string_view path = rest.substr(rest.find(':') + 1);
        if (controllers.empty()) in_v2 = path;
        if (std::ranges::count(controllers, controller) > 0) in_v1 = path;
    }

    std::vector<std::filesystem::path> folders;
    const auto add = [&](std::filesystem::path folder, std::string_view path) {
        folders.push_back(folder);
        for (const std::string_view part : split(path, "/")) {
            if (part == "..") break;
            folders.push_back(folder /= part);
        }
    };
    const std::filesystem::path mounts = sysfs_root / "fs/cgroup";
    add(mounts, in_v2);
    add(mounts / "unified", in_v2);
    add(mounts / controller, in_v1);
    if (controller == "cpu") add(mounts / "cpu,cpuacct", in_v1);
    return folders;
}

}  // namespace berth::runtime
