// What /proc tells of processes, any of which may go while it is being read.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <vector>

#include "policies/core/time.hpp"

namespace berth::inline base {

struct ProcessStatus {
    pid_t parent = 0;
    long long born = 0;  ///< In ticks since the node started.
    double ticks = 0;    ///< Its own CPU time, and that of the children it has reaped.
    std::uint32_t caught_signals = 0;  ///< A bit for each that has a handler, from signal 1.
    bool has_ended = true;  ///< It holds no memory, file or device, though it may not be reaped.
};

[[nodiscard]] std::filesystem::path folder_of(pid_t pid);
[[nodiscard]] ProcessStatus status_of(pid_t pid);

[[nodiscard]] bool runs_this_program(pid_t pid);
[[nodiscard]] std::vector<pid_t> all_processes();
[[nodiscard]] std::vector<pid_t> children_of(pid_t parent);

/// Of this process, each before its own children.
[[nodiscard]] std::vector<pid_t> descendants();

/// The CPU time of this process's living descendants, with those that they have reaped.
[[nodiscard]] Seconds descendants_cpu_seconds();

/// Of the children that this process has waited for, with theirs.
[[nodiscard]] Seconds reaped_cpu_seconds();

}  // namespace berth::inline base
