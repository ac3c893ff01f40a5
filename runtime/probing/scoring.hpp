// Where a run's scores and link costs come from: a profile, the cache, the probe, or none of them.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "policies/cluster/profile.hpp"
#include "runtime/workers/worker_pool.hpp"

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

[[nodiscard]] ScoredSlots score_slots(const Scoring& scoring, WorkerPool& workers);

}  // namespace berth::runtime
