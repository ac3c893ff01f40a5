// A supervisor is the process between a worker and one task. It makes sure that nothing the task
// started outlives it: descendants that escape, even by setsid, become the supervisor's children,
// and it kills them all when the task's main process ends or when the worker's socket closes, which
// happens however the worker dies.
//
// A stop goes to the main process alone, because a trainer whose data loaders die with it cannot
// save. But a shell dies without passing the signal on, so whatever is orphaned during the grace
// period is sent the signal in its turn.
//
// SIGTERM to the supervisor itself means that the batch system is ending everything, so however the
// task ends then is no result of its own. mpirun kills a worker within a second of SIGTERM, so a
// supervisor outlives its worker for as long as a task that is being stopped has grace left.
//
// If the supervisor gets SIGKILL, the main process dies with it but its descendants may not;
// leftovers.hpp finds those.
#pragma once

#include "runtime/process/channel.hpp"
#include "runtime/process/worker_state.hpp"

namespace berth::runtime {

inline constexpr const char* supervisor_name = "berth-supervise";

/// Runs one Launch after another, until the worker hangs up. Requires one thread, with all signals
/// blocked.
void supervise_tasks(const Channel& worker, const WorkerState& state);

}  // namespace berth::runtime
