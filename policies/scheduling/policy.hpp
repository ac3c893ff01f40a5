// The choices that make one scheduler differ from another.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "policies/cluster/device_kinds.hpp"
#include "policies/ordering/orders.hpp"
#include "policies/ordering/size_model.hpp"
#include "policies/placement/placer.hpp"
#include "policies/sharing/pair_table.hpp"

namespace berth {

struct Policy {
    PlacementPolicy placement = PlacementPolicy::joint;
    QueueOrder order = QueueOrder::makespan;

    /// These two fix a value for every job. Without them, each job's own value is measured.
    std::optional<double> locality_penalty;
    std::optional<Seconds> restart_cost;

    /// Whoever drives the scheduler steps it only this often.
    std::optional<Seconds> round;

    /// The time limit. Each job is asked to stop one grace before it. A grace longer than
    /// `longest_grace` would leave no time to work, so such a job gets `reduced_grace`.
    Time ends_at = never;
    Seconds longest_grace = never;
    Seconds reduced_grace = 0;

    std::vector<SizeSample> history;
    std::vector<PastSpeed> past_speeds;
    bool trusts_scores =
        false;  ///< They hold for every job of their class, so no device need be tried.

    /// With this, no pair is tried, and none but those in it is made. It must outlive the
    /// scheduler.
    const PairTable* known_pairs = nullptr;
    std::size_t most_sharers = 16;  ///< On one slot.

    /// Scales the search for a plan. A rough replay needs less than a run does.
    double planning_effort = 1;

    BinCount bin_count = BinCount::two;
    std::uint64_t seed = 0;
    bool gives_reasons = true;

    [[nodiscard]] Time cutoff_for(Seconds grace) const {
        return ends_at - (grace <= longest_grace ? grace : reduced_grace);
    }
};

}  // namespace berth
