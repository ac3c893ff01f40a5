// The signals that stop a run:
//   USR1, USR2   stop the jobs, each with its whole grace period; mpirun passes these on at once
//   INT          the same, and a second one does not wait
//   TERM, HUP    the same with no launcher. mpirun follows TERM with KILL a second later, so under
//                a launcher the jobs get just long enough for the record to be finished
#pragma once

#include <optional>

#include "policies/core/time.hpp"

namespace berth {

class StopSignals {
public:
    /// Installs the handlers, which must be done before MPI_Init.
    explicit StopSignals(bool under_launcher);

    /// If a signal has come that calls for a quicker stop than any before: the longest grace.
    [[nodiscard]] std::optional<Seconds> take();

private:
    bool under_launcher_;
    std::optional<Seconds> taken_;
};

}  // namespace berth
