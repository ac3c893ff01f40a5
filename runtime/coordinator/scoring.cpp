#include "runtime/coordinator/scoring.hpp"

#include <fmt/format.h>

#include "runtime/coordinator/describe.hpp"
#include "runtime/coordinator/probing.hpp"

namespace berth {
namespace {

ScoredSlots assumed_equal(const Cluster& cluster) {
    return {equal_scores(cluster),
            IdVector<SlotId, ScoreSource>(cluster.slots.size(), ScoreSource::assumed)};
}

ScoredSlots probed(Crew& crew) {
    // A lone slot is its own median.
    if (crew.cluster().slots.size() == 1) return assumed_equal(crew.cluster());
    const auto rates = probe_slots(crew);
    ScoredSlots scored{scores_from_probes(crew.cluster(), rates)};
    for (const auto& rate : rates) {
        scored.sources.add(rate ? ScoreSource::probe : ScoreSource::assumed);
    }
    return scored;
}

ScoredSlots profiled(const Profile& profile, Crew& crew) {
    const ProfileMatch match = match_profile(profile, crew.cluster());
    Slots without_row;
    for (const SlotId slot : match.ids()) {
        if (match[slot] == nullptr) without_row.push_back(slot);
    }
    if (!without_row.empty()) {
        crew.warn(fmt::format("the profile has no row for {}, so the probe is used there",
                              slot_ranges(crew.cluster(), without_row)));
    }
    ScoredSlots scored = without_row.empty() ? assumed_equal(crew.cluster()) : probed(crew);
    scored.scores = scores_from_profile(profile, match, scored.scores);
    for (const SlotId slot : match.ids()) {
        if (match[slot] != nullptr) scored.sources[slot] = ScoreSource::profile;
    }
    return scored;
}

}  // namespace

std::vector<std::string> classes_of(const Scoring& scoring, const Cluster& cluster) {
    Scores scores = equal_scores(cluster);
    if (const auto* profile = std::get_if<Profile>(&scoring)) {
        scores = scores_from_profile(*profile, ProfileMatch(cluster.slots.size()), scores);
    }
    std::vector<std::string> names;
    for (const ClassScores& of_class : scores) names.push_back(of_class.name);
    return names;
}

ScoredSlots score_slots(const Scoring& scoring, Crew& crew) {
    if (const auto* profile = std::get_if<Profile>(&scoring)) return profiled(*profile, crew);
    return std::holds_alternative<ProbeAll>(scoring) ? probed(crew) : assumed_equal(crew.cluster());
}

}  // namespace berth
