#pragma once

#include <sys/types.h>

#include "runtime/process/launch.hpp"
#include "runtime/process/task_files.hpp"

namespace berth::runtime {

/// Binds this process, and so the tasks that it starts, to those CPUs. Returns 0 or an errno.
[[nodiscard]] int bind_to(const CpuList& cpus);

/// Starts the task's main process in a session of its own, or in the foreground of the terminal
/// that it reads, with default signals and no other descriptor of berth's. If the program cannot be
/// run, the task's log says why, and the process exits as a shell would. A `binding_error` other
/// than 0 is written to that log too. The caller must have one thread, default signals, and only
/// descriptors that close on exec.
[[nodiscard]] pid_t start_task(const Launch& launch, TaskFiles::Streams streams, int binding_error);

/// Closes every descriptor from `first` up.
void close_descriptors_from(int first);

}  // namespace berth::runtime
