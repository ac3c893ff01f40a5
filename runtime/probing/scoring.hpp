// Where a run's scores and link costs come from: a profile, the cache, the probe, or none of them.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "policies/cluster/profile.hpp"
#include "runtime/workers/allocation.hpp"

namespace berth::runtime {

struct ProbeAll {
    bool may_use_cache = true;
};
struct AssumeEqual {};
using Scoring = std::variant<ProbeAll, AssumeEqual, Profile>;

struct ScoredSlots {
    Scores scores;
    IdVector<SlotId, record::ScoreSource> sources;
    LinkCosts link_costs;
};

/// The classes that `score_slots` will give, in order. Jobs are checked against them before the
/// probe runs.
[[nodiscard]] std::vector<std::string> classes_of(const Scoring& scoring, const Cluster& cluster);

/// Lines for the user: the scores' ranges and the slow slots, if they were probed.
[[nodiscard]] std::vector<std::string> describe_scores(const ScoredSlots& scored,
                                                       const Cluster& cluster,
                                                       Seconds probing_time);

[[nodiscard]] std::vector<record::Row> rows_of(const ScoredSlots& scored, Time now);

[[nodiscard]] ScoredSlots score_slots(const Scoring& scoring, Allocation& allocation);

}  // namespace berth::runtime
