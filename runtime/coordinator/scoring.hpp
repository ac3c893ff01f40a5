// Where a run's scores come from: a profile, the probe, both or neither.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "policies/cluster/profile.hpp"
#include "runtime/coordinator/crew.hpp"

namespace berth {

struct ProbeAll {};
struct AssumeEqual {};
using Scoring = std::variant<ProbeAll, AssumeEqual, Profile>;

struct ScoredSlots {
    Scores scores;
    IdVector<SlotId, ScoreSource> sources;
};

/// The classes that `score_slots` will give, in order. Jobs are checked against them before the
/// probe runs.
[[nodiscard]] std::vector<std::string> classes_of(const Scoring& scoring, const Cluster& cluster);

[[nodiscard]] ScoredSlots score_slots(const Scoring& scoring, Crew& crew);

}  // namespace berth
