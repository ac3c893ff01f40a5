#pragma once

#include "launcher/config/launcher_calls.hpp"

namespace berth::launcher {

/// The options by which mpirun is told how many ranks to start: in all, and on each node.
inline constexpr std::string_view mpirun_total = "n np c";
inline constexpr std::string_view mpirun_per_node = "N npernode ppn perhost";

/// What a launcher must be told of the job's placement, and does not take from its environment.
/// Any port or address that it was given loses to the job's own, since two jobs on one port fail or
/// join each other.
[[nodiscard]] Amendment placement_options(const LauncherCall& call,
                                          const runtime::JobTemplate& job_template);

}  // namespace berth::launcher
