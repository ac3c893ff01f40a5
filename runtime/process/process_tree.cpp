#include "runtime/process/process_tree.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <string>

#include "runtime/base/descriptor.hpp"
#include "runtime/base/text.hpp"

namespace berth {
namespace {

namespace fs = std::filesystem;

struct ProcessStatus {
    pid_t parent = 0;
    double ticks = 0;  ///< Its own CPU time, and that of the children it has reaped.
};

fs::path folder_of(pid_t pid) {
    return "/proc/" + std::to_string(pid);
}

/// All zero for a process that has gone.
ProcessStatus status_of(pid_t pid) {
    const std::string text = read_system_file(folder_of(pid) / "stat").value_or("");
    // The name may hold spaces and brackets, so fields are counted from the last bracket.
    const auto fields = split(std::string_view(text).substr(text.rfind(')') + 1));
    constexpr std::size_t parent_field = 1;
    constexpr std::size_t first_time_field = 11;
    constexpr std::size_t last_time_field = 14;
    if (fields.size() <= last_time_field) return {};
    ProcessStatus status{static_cast<pid_t>(to_integer(fields[parent_field]).value_or(0))};
    for (std::size_t i = first_time_field; i <= last_time_field; ++i) {
        status.ticks += to_double(fields[i]).value_or(0);
    }
    return status;
}

/// Entries come and go while /proc is listed, which is no error.
std::vector<fs::path> entries_of(const fs::path& folder) {
    std::vector<fs::path> entries;
    std::error_code gone;
    for (fs::directory_iterator entry(folder, gone), end; entry != end; entry.increment(gone)) {
        entries.push_back(entry->path());
    }
    return entries;
}

/// For kernels built without the `children` files.
std::vector<pid_t> children_by_scanning(pid_t parent) {
    std::vector<pid_t> children;
    for (const fs::path& entry : entries_of("/proc")) {
        const auto pid = static_cast<pid_t>(to_integer(entry.filename().string()).value_or(0));
        if (pid != 0 && status_of(pid).parent == parent) children.push_back(pid);
    }
    return children;
}

Seconds seconds_of(const timeval& time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

}  // namespace

std::vector<pid_t> children_of(pid_t parent) {
    static const bool kernel_lists_children = access("/proc/thread-self/children", R_OK) == 0;
    if (!kernel_lists_children) return children_by_scanning(parent);
    std::vector<pid_t> children;
    for (const fs::path& thread : entries_of(folder_of(parent) / "task")) {
        const std::string list = read_system_file(thread / "children").value_or("");
        for (const std::string_view word : split(list)) {
            if (const auto pid = to_integer(word)) children.push_back(static_cast<pid_t>(*pid));
        }
    }
    return children;
}

Seconds descendants_cpu_seconds() {
    double ticks = 0;
    for (std::vector<pid_t> unvisited = children_of(getpid()); !unvisited.empty();) {
        const pid_t pid = unvisited.back();
        unvisited.pop_back();
        ticks += status_of(pid).ticks;
        for (const pid_t child : children_of(pid)) unvisited.push_back(child);
    }
    rusage reaped{};
    getrusage(RUSAGE_CHILDREN, &reaped);
    return seconds_of(reaped.ru_utime) + seconds_of(reaped.ru_stime) +
           ticks / static_cast<double>(sysconf(_SC_CLK_TCK));
}

}  // namespace berth
