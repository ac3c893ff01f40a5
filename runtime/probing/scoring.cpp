#include "runtime/probing/scoring.hpp"

#include <fmt/format.h>

#include "analysis/text/words.hpp"
#include "runtime/probing/profile_cache.hpp"

namespace berth::runtime {
namespace {

ScoredSlots assumed_equal(const Cluster& cluster) {
    return {equal_scores(cluster), IdVector<SlotId, record::ScoreSource>(
                                       cluster.slots.size(), record::ScoreSource::assumed)};
}

ScoredSlots probed(WorkerPool& workers, bool may_use_cache) {
    const Cluster& cluster = workers.cluster();
    // A lone slot is its own median.
    if (cluster.slots.size() == 1) return assumed_equal(cluster);
    const ProfileCache cache(current_environment(), workers.now());
    const std::optional<SlotRates> cached = may_use_cache ? cache.rates_of(cluster) : std::nullopt;
    const SlotRates rates = cached ? *cached : probe_slots(workers);
    if (!cached) cache.keep(cluster, rates);

    ScoredSlots scored{scores_from_probes(cluster, rates)};
    const record::ScoreSource source =
        cached ? record::ScoreSource::cache : record::ScoreSource::probe;
    for (const auto& rate : rates) scored.sources.add(rate ? source : record::ScoreSource::assumed);
    if (may_use_cache) scored.link_costs = cache.link_costs_of(cluster);
    return scored;
}

ScoredSlots profiled(const Profile& profile, WorkerPool& workers) {
    const ProfileMatch match = match_profile(profile, workers.cluster());
    Slots without_row;
    for (const SlotId slot : match.ids()) {
        if (match[slot] == nullptr) without_row.push_back(slot);
    }
    if (!without_row.empty()) {
        const bool has_probe = workers.cluster().slots[without_row.front()].runs_built_ins();
        workers.warn(
            fmt::format("the profile has no row for {}, so {}",
                        analysis::slot_ranges(workers.cluster(), without_row),
                        has_probe ? "the probe is used there" : "those scores are learnt"));
    }
    ScoredSlots scored =
        without_row.empty() ? assumed_equal(workers.cluster()) : probed(workers, false);
    scored.link_costs = profile.link_costs;
    scored.scores = scores_from_profile(profile, match, scored.scores);
    for (const SlotId slot : match.ids()) {
        if (match[slot] != nullptr) scored.sources[slot] = record::ScoreSource::profile;
    }
    return scored;
}

}  // namespace

std::vector<std::string> classes_of(const Scoring& scoring, const Cluster& cluster) {
    Scores scores = equal_scores(cluster);
    if (const auto* profile = std::get_if<Profile>(&scoring)) {
        scores = scores_from_profile(*profile, ProfileMatch(cluster.slots.size()), scores);
    }
    return class_names(scores);
}

ScoredSlots score_slots(const Scoring& scoring, WorkerPool& workers) {
    if (const auto* profile = std::get_if<Profile>(&scoring)) return profiled(*profile, workers);
    const auto* probe = std::get_if<ProbeAll>(&scoring);
    return probe != nullptr ? probed(workers, probe->may_use_cache)
                            : assumed_equal(workers.cluster());
}

}  // namespace berth::runtime
