#include "runtime/probing/scoring.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/text/words.hpp"
#include "runtime/probing/profile_cache.hpp"

namespace berth::runtime {
namespace {

ScoredSlots assumed_equal(const Cluster& cluster) {
    return {equal_scores(cluster), IdVector<SlotId, record::ScoreSource>(
                                       cluster.slots.size(), record::ScoreSource::assumed)};
}

ScoredSlots probed(Allocation& allocation, bool may_use_cache) {
    const Cluster& cluster = allocation.cluster();
    // A lone slot is its own median.
    if (cluster.slots.size() == 1) return assumed_equal(cluster);
    const ProfileCache cache(current_environment(), allocation.now());
    const std::optional<SlotRates> cached = may_use_cache ? cache.rates_of(cluster) : std::nullopt;
    const SlotRates rates = cached ? *cached : probe_slots(allocation);
    if (!cached) cache.keep(cluster, rates);

    ScoredSlots scored{scores_from_probes(cluster, rates)};
    const record::ScoreSource source =
        cached ? record::ScoreSource::cache : record::ScoreSource::probe;
    for (const auto& rate : rates) scored.sources.add(rate ? source : record::ScoreSource::assumed);
    if (may_use_cache) scored.link_costs = cache.link_costs_of(cluster);
    return scored;
}

ScoredSlots profiled(const Profile& profile, Allocation& allocation) {
    const ProfileMatch match = match_profile(profile, allocation.cluster());
    Slots without_row;
    for (const SlotId slot : match.ids()) {
        if (match[slot] == nullptr) without_row.push_back(slot);
    }
    if (!without_row.empty()) {
        const bool has_probe = allocation.cluster().slots[without_row.front()].runs_built_ins();
        allocation.warn(
            fmt::format("the profile has no row for {}, so {}",
                        analysis::slot_ranges(allocation.cluster(), without_row),
                        has_probe ? "the probe is used there" : "those scores are learnt"));
    }
    ScoredSlots scored =
        without_row.empty() ? assumed_equal(allocation.cluster()) : probed(allocation, false);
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

ScoredSlots score_slots(const Scoring& scoring, Allocation& allocation) {
    if (const auto* profile = std::get_if<Profile>(&scoring)) return profiled(*profile, allocation);
    const auto* probe = std::get_if<ProbeAll>(&scoring);
    return probe != nullptr ? probed(allocation, probe->may_use_cache)
                            : assumed_equal(allocation.cluster());
}

std::vector<std::string> describe_scores(const ScoredSlots& scored, const Cluster& cluster,
                                         Seconds probing_time) {
    constexpr double slow_score = 1.25;
    const bool was_cached = std::ranges::count(scored.sources, record::ScoreSource::cache) > 0;
    if (!was_cached && std::ranges::count(scored.sources, record::ScoreSource::probe) == 0) {
        return {};
    }
    std::vector<std::string> ranges;
    for (const auto& [name, of, bins] : scored.scores) {
        ranges.push_back(
            fmt::format("{} {:.2f}-{:.2f}", name, std::ranges::min(of), std::ranges::max(of)));
    }
    std::vector lines{fmt::format("{}; scores: {}",
                                  was_cached
                                      ? "the slots were probed in the last day"
                                      : "probed the slots in " + analysis::duration(probing_time),
                                  fmt::join(ranges, ", "))};
    for (const SlotId slot : scored.sources.ids()) {
        const ClassScores& worst = *std::ranges::max_element(
            scored.scores, {}, [&](const ClassScores& of_class) { return of_class.of[slot]; });
        if (worst.of[slot] >= slow_score && scored.sources[slot] != record::ScoreSource::assumed) {
            lines.push_back(fmt::format("slow slot {}, with a {} score of {:.2f}",
                                        cluster.label(slot), worst.name, worst.of[slot]));
        }
    }
    return lines;
}

std::vector<record::Row> rows_of(const ScoredSlots& scored, Time now) {
    std::vector<record::Row> rows;
    for (const auto& [name, of, bins] : scored.scores) {
        for (const SlotId slot : of.ids()) {
            rows.emplace_back(record::ScoreRow{slot, name, of[slot], scored.sources[slot], now});
        }
    }
    for (const auto& [level, cost] : scored.link_costs) {
        rows.emplace_back(record::LinkRow{static_cast<std::int32_t>(level), cost});
    }
    return rows;
}

}  // namespace berth::runtime
