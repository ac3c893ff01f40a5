#pragma once

#include <sys/types.h>

#include "runtime/process/launch.hpp"

namespace berth::runtime {

/// Makes the rank's folders and logs, and starts its main process in a session of its own, bound
/// to its cores, with default signals and no other descriptor of berth's. If the program cannot be
/// run, that process says why in its log and exits as a shell would.
/// The caller must have one thread, default signals, and only descriptors that close on exec.
[[nodiscard]] pid_t start_rank(const Launch& launch);

/// Closes every descriptor from `first` up.
void close_descriptors_from(int first);

}  // namespace berth::runtime
