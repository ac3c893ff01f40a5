// The signals that stop a run. With each, the jobs get their whole grace.
//   USR1, USR2   mpirun passes these on at once
//   INT          a second one does not wait for the jobs
//   TERM, HUP    a launcher or a batch system follows these with KILL, and does not say when
#pragma once

#include <optional>

#include "runtime/process/worker_state.hpp"
#include "runtime/transport/messages.hpp"

namespace berth::runtime {

class StopSignals {
public:
    /// Installs the handlers, which must be done before MPI_Init. The handlers note SIGTERM in
    /// `state`, if it is given.
    explicit StopSignals(WorkerState* state = nullptr);

    /// What the signals so far ask for, if that has changed.
    [[nodiscard]] std::optional<Signalled> take();

    [[nodiscard]] bool have_come() const { return taken_.has_value(); }

    /// Whether any has come, taken or not.
    [[nodiscard]] static bool has_one_come();

private:
    std::optional<Signalled> taken_;
};

}  // namespace berth::runtime
