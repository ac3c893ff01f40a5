// What /proc shows of processes, any of which may go while it is being read.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <vector>

#include "policies/core/time.hpp"

namespace berth::inline base {

struct ProcessStatus {
    pid_t parent = 0;
    long long born = 0;                ///< The process's start, in ticks since the node's.
    double ticks = 0;                  ///< The CPU time of the process and of its reaped children.
    std::uint32_t caught_signals = 0;  ///< A bit for each signal with a handler, from signal 1.
    /// An ended process holds no memory, file or device, though it may not be reaped yet.
    bool has_ended = true;
};

[[nodiscard]] std::filesystem::path folder_of(pid_t pid);
[[nodiscard]] ProcessStatus status_of(pid_t pid);

[[nodiscard]] bool runs_this_program(pid_t pid);
[[nodiscard]] std::vector<pid_t> all_processes();
[[nodiscard]] std::vector<pid_t> children_of(pid_t parent);

/// This process's descendants, each before its own children.
[[nodiscard]] std::vector<pid_t> descendants();

/// The CPU time of this process's living descendants, with those that they have reaped.
[[nodiscard]] Seconds descendants_cpu_seconds();

/// The CPU time of the children that this process has waited for, with that of their children.
[[nodiscard]] Seconds reaped_cpu_seconds();

}  // namespace berth::inline base
