// One leg of a run: from the first reading of the meters to the last.
#pragma once

#include "launcher/pricing/pricing.hpp"
#include "launcher/run/client.hpp"
#include "launcher/run/purse.hpp"
#include "launcher/run/work.hpp"

namespace berth {

struct Leg {
    const RunOptions& options;
    Work& work;
    Crew& crew;
    const Pricing& pricing;
    std::vector<JobRequest> requests;
    Client* client = nullptr;
};

/// Shows what `run_leg` would do, and starts and writes nothing.
[[nodiscard]] ExitStatus rehearse_leg(Leg& leg);

/// `past` is let go once the jobs start.
[[nodiscard]] ExitStatus run_leg(Leg& leg, Recorder& recorder, RunDigest past, Purse purse);

[[nodiscard]] ExitStatus status_of(const IdVector<JobId, JobState>& states);

}  // namespace berth
