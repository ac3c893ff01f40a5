#include "analysis/report/page_timeline.hpp"

#include <algorithm>
#include <map>
#include <tuple>
#include <unordered_map>

#include "policies/core/named.hpp"

namespace berth::analysis {
namespace {

/// A slot's row is cut into lanes for as long as its tenants overlap.
struct Lane {
    std::size_t number = 0;
    std::size_t of = 1;

    friend auto operator<=>(const Lane&, const Lane&) = default;
};

using Lanes = std::unordered_map<const RankSummary*, Lane>;

/// Takes one slot's ranks in order of their starts, and gives each the first lane that is free.
void assign_lanes(const std::vector<const RankSummary*>& ranks, Lanes& lanes) {
    for (auto next = ranks.begin(); next != ranks.end();) {
        const auto first = next;
        std::vector<Time> ends;
        for (Time last_end = never; next != ranks.end() && (*next)->held.start < last_end; ++next) {
            const Interval held = (*next)->held;
            auto free = std::ranges::find_if(ends, [&](Time end) { return end <= held.start; });
            if (free == ends.end()) free = ends.insert(free, held.end);
            *free = held.end;
            lanes[*next].number = static_cast<std::size_t>(free - ends.begin());
            last_end = std::ranges::max(ends);
        }
        for (auto rank = first; rank != next; ++rank) lanes[*rank].of = ends.size();
    }
}

/// Has only the ranks that had a neighbour.
Lanes lanes_of(const RunSummary& run) {
    std::map<SlotId, std::vector<const RankSummary*>> shared;
    for (const JobSummary& job : run.jobs) {
        for (const RankSummary& rank : job.ranks) {
            if (rank.shared_seconds > 0) shared[rank.slot].push_back(&rank);
        }
    }
    Lanes lanes;
    for (auto& [slot, ranks] : shared) {
        std::ranges::stable_sort(ranks, {},
                                 [](const RankSummary* rank) { return rank->held.start; });
        assign_lanes(ranks, lanes);
    }
    return lanes;
}

Json holding_fields(const Json& job, SlotId slot, Interval held, JobState state, Lane lane) {
    Json fields{job, index_of(slot), held.start, held.end, name_of(state)};
    if (lane.of > 1) fields.push_back({lane.number, lane.of});
    return fields;
}

using Unlisted = std::map<std::tuple<SlotId, JobState, Lane>, std::vector<Interval>>;

void add_joined(Unlisted others, Seconds pixel, Json& holdings) {
    for (auto& [key, times] : others) {
        const auto [slot, state, lane] = key;
        std::ranges::sort(times, {}, &Interval::start);
        for (auto next = times.begin(); next != times.end();) {
            Interval joined = *next++;
            for (; next != times.end() && next->start <= joined.end + pixel; ++next) {
                joined.end = std::max(joined.end, next->end);
            }
            holdings.push_back(holding_fields(nullptr, slot, joined, state, lane));
        }
    }
}

}  // namespace

Json holdings_chart(const RunCosts& costs, const PageJobs& listed) {
    const RunSummary& run = costs.summary;
    const Lanes lanes = lanes_of(run);
    Json holdings = Json::array();
    Unlisted others;
    for (const JobId id : run.jobs.ids()) {
        const std::optional<std::size_t> place = listed.place_of(costs, id);
        for (const record::AttemptRow& attempt : run.jobs[id].attempts) {
            for (const RankSummary& rank : run.jobs[id].ranks_of(attempt.attempt)) {
                const Lane lane = lanes.contains(&rank) ? lanes.at(&rank) : Lane{};
                if (place) {
                    holdings.push_back(
                        holding_fields(*place, rank.slot, rank.held, attempt.state, lane));
                } else {
                    others[{rank.slot, attempt.state, lane}].push_back(rank.held);
                }
            }
        }
    }
    add_joined(std::move(others), run.span().length() / 1000, holdings);
    return holdings;
}

}  // namespace berth::analysis
