// One leg of a run: from the first reading of the meters to the last.
#pragma once

#include "analysis/pricing/pricing.hpp"
#include "launcher/run/client.hpp"
#include "launcher/run/purse.hpp"
#include "launcher/run/work.hpp"

namespace berth::launcher {

struct Leg {
    const RunOptions& options;
    Work& work;
    runtime::WorkerPool& workers;
    const analysis::Pricing& pricing;
    std::vector<JobRequest> requests;
    Client* client = nullptr;
};

/// Shows what `run_leg` would do, and starts and writes nothing.
[[nodiscard]] ExitStatus dry_run_leg(Leg& leg);

/// `past` is let go once the jobs start.
[[nodiscard]] ExitStatus run_leg(Leg& leg, runtime::RunLog& recorder, record::RunState past,
                                 Purse purse);

[[nodiscard]] ExitStatus status_of(const IdVector<JobId, JobState>& states);

}  // namespace berth::launcher
