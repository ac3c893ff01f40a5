// Slots that stand idle still draw power, and the jobs may end as soon without them.
#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "analysis/advice/advisers.hpp"
#include "analysis/advice/smaller_allocation.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// Nodes can be given up only whole, and the slots of a lone node one by one.
struct Parts {
    std::vector<Slots> each;  ///< Those of the most used models first.
    Slots always;             ///< The cores that a node with GPUs sets aside.
    double use = 0;           ///< The share of their time for which the parts were held.
    bool are_nodes = false;
    bool are_alike = true;

    [[nodiscard]] Slots first(std::size_t count) const {
        Slots slots = always;
        for (const Slots& part : std::span(each).first(count)) {
            slots.insert(slots.end(), part.begin(), part.end());
        }
        std::ranges::sort(slots);
        return slots;
    }
};

Parts parts_of(const WhatIf& what_if) {
    const Cluster& cluster = what_if.as_it_was().cluster;
    Parts parts{.are_nodes = cluster.nodes.size() > 1};
    const bool has_gpus = cluster.has_gpus();
    Slots counted;
    for (const SlotId id : cluster.slots.ids()) {
        const bool counts = parts.are_nodes || cluster.slots[id].gpu.has_value() == has_gpus;
        (counts ? counted : parts.always).push_back(id);
    }
    if (parts.are_nodes) {
        parts.each = cluster.by_node(counted);
    } else {
        for (const SlotId id : counted) parts.each.push_back({id});
    }

    const RunSummary& run = what_if.costs().summary;
    std::map<std::string_view, std::pair<Seconds, Seconds>> held_and_had;
    for (const record::SlotRow& slot : run.slots) {
        held_and_had[slot.device].second += run.legs[slot.leg].end - run.legs[slot.leg].start;
    }
    for (const JobSummary& job : run.jobs) {
        for (const RankSummary& rank : job.ranks) {
            held_and_had[run.slots[rank.slot].device].first += rank.slot_seconds;
        }
    }
    const auto use_of_model = [&](const Slots& part) {
        const auto [held, had] = held_and_had[what_if.replay().row_of(part.front()).device];
        return had > 0 ? held / had : 0;
    };
    std::ranges::stable_sort(parts.each, std::greater{}, use_of_model);
    for (const Slots& part : parts.each) {
        parts.use += use_of_model(part) / static_cast<double>(parts.each.size());
    }
    parts.are_alike = what_if.replay().row_of(parts.each.front().front()).device ==
                      what_if.replay().row_of(parts.each.back().front()).device;
    return parts;
}

Advice advice_to_keep(const WhatIf& what_if, const Parts& parts, std::size_t count,
                      const Saving& saving) {
    const Cluster& cluster = what_if.as_it_was().cluster;
    const Slots kept = parts.first(count);
    std::string_view noun = "slot";
    std::string line = fmt::format("#SBATCH --gres=gpu:{}", count);
    if (parts.are_nodes) {
        noun = "node";
        line = fmt::format("#SBATCH --nodes={}", count);
    } else if (cluster.has_gpus()) {
        noun = "GPU";
    } else {
        line = mpirun_line(what_if, kept);
    }
    const std::string like =
        parts.are_alike ? "" : fmt::format(" like {}", on_one_line(slot_ranges(cluster, kept)));
    return {fmt::format(
                "Ask for fewer {}s: the jobs held the {} for {} of the time, and {}{} would do. "
                "Start the run with",
                noun, parts.each.size(), whole_percent(parts.use), count, like),
            {line},
            saving};
}

}  // namespace

/// Bisects for the fewest parts on which the run is hardly longer.
std::optional<Advice> advise_fewer_slots(WhatIf& what_if) {
    constexpr double fully_used = 0.9;
    constexpr int most_tries = 6;
    const Parts parts = parts_of(what_if);
    if (parts.use > fully_used) return std::nullopt;
    std::size_t too_few = 0;
    std::size_t enough = parts.each.size();
    std::optional<Saving> best;
    for (int tries = 0; tries < most_tries && too_few + 1 < enough; ++tries) {
        const std::size_t count = (too_few + enough) / 2;
        const auto saving = what_if.saving_of(on_slots(what_if, parts.first(count)));
        if (saving && !is_much_longer(*saving, what_if.whole())) {
            enough = count;
            best = saving;
        } else {
            too_few = count;
        }
    }
    if (!best || !is_worthwhile(*best, what_if.whole())) return std::nullopt;
    return advice_to_keep(what_if, parts, enough, *best);
}

}  // namespace berth::analysis
