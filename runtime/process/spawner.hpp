#pragma once

#include <sys/types.h>

#include "runtime/process/channel.hpp"
#include "runtime/process/worker_state.hpp"

namespace berth::runtime {

/// A small process that forks the supervisors. Forking the worker itself would be slow once it has
/// grown, unsafe once MPI has started threads and pinned memory, and would leak MPI's sockets.
/// The spawner is in a session of its own, out of reach of the signals that mpirun sends to process
/// groups.
class Spawner {
public:
    /// Must be made before MPI_Init and before any thread.
    Spawner();
    Spawner(const Spawner&) = delete;
    Spawner& operator=(const Spawner&) = delete;
    ~Spawner();

    /// A channel to a new supervisor. If none could be started, the channel is found closed.
    [[nodiscard]] Channel new_supervisor() const;

    /// Ready if the spawner has been killed. The supervisors that it has made go on.
    [[nodiscard]] pollfd to_poll() const { return {requests_.number(), POLLIN, 0}; }

    [[nodiscard]] WorkerState& worker_state() const { return *state_; }

private:
    WorkerState* state_;
    Descriptor requests_;
    pid_t pid_ = 0;
};

}  // namespace berth::runtime
