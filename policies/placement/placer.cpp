#include "policies/placement/placer.hpp"

#include <algorithm>

#include "policies/placement/joint.hpp"
#include "policies/placement/packed.hpp"

namespace berth {
namespace {

/// PAL lets the most sensitive class choose first, and names its classes so: A, B, C.
std::pair<int, std::string_view> turn_of(std::string_view job_class) {
    constexpr std::array last{mixed_class, memory_class};
    const auto* const place = std::ranges::find(last, job_class);
    if (place != last.end()) return {2 + static_cast<int>(place - last.begin()), ""};
    return {job_class == compute_class ? 0 : 1, job_class};
}

/// For a job whose shape and memory a policy knows nothing of. Empty if there is none.
Slots nearest_valid(const SpeedModel& model, const FreeSlots& free, const Placement& job,
                    bool by_scores) {
    if (!by_scores) return pack(free, job.demand).value_or(Slots{});
    const std::vector<Slots> sets = model.fastest_sets(job.sensitivity.job_class, job.demand,
                                                       free.in(job.demand.pool), free.ram());
    if (sets.empty()) return {};
    return std::ranges::min(sets, {},
                            [&](const Slots& set) { return model.slowdown(job.sensitivity, set); });
}

}  // namespace

Placer::Placer(PlacementPolicy policy, const Scores& scores, BinCount bin_count, std::uint64_t seed)
    : policy_(policy), random_(seed) {
    if (!uses_bins()) return;
    for (const ClassScores& of_class : scores) {
        bins_.add(of_class.bins.empty()
                      ? Bins(bin_scores({of_class.of.begin(), of_class.of.end()}, bin_count))
                      : of_class.bins);
    }
}

void Placer::place(const SpeedModel& model, FreeSlots& free, Batch& batch) {
    if (policy_ == PlacementPolicy::joint) {
        place_jointly(model, free, batch, random_);
    } else if (rule_of(policy_).choose != nullptr) {
        place_in_turn(model, free, batch);
    }
}

/// If early choices leave a later job no set that meets its demand, all stay where they were.
void Placer::place_in_turn(const SpeedModel& model, FreeSlots& free, Batch& batch) {
    std::vector<Placement*> turns;
    for (Placement& job : batch.placements) {
        free.release(job.slots, job.demand);
        turns.push_back(&job);
    }
    if (uses_bins()) {
        std::ranges::stable_sort(turns, {}, [&](const Placement* job) {
            return turn_of(model.scores[job->sensitivity.job_class].name);
        });
    }
    std::vector<Slots> chosen;
    for (const Placement* job : turns) {
        Slots slots = choose(free, *job);
        if (!satisfies(model.cluster, slots, job->demand) ||
            !free.ram().covers(slots, job->demand.ram_per_slot)) {
            slots = nearest_valid(model, free, *job, uses_bins());
        }
        if (slots.empty()) break;
        free.take(chosen.emplace_back(std::move(slots)), job->demand);
    }
    if (chosen.size() == turns.size()) {
        for (std::size_t i = 0; i < turns.size(); ++i) turns[i]->slots = std::move(chosen[i]);
        return;
    }
    for (std::size_t i = 0; i < chosen.size(); ++i) {
        free.release(chosen[i], turns[i]->demand);
    }
    for (const Placement* job : turns) free.take(job->slots, job->demand);
}

Slots Placer::choose(const FreeSlots& free, const Placement& job) {
    if (free.count_in(job.demand.pool) < job.demand.slots) return {};
    return rule_of(policy_).choose(
        {&job, &free, uses_bins() ? &bins_[job.sensitivity.job_class] : nullptr, &random_});
}

}  // namespace berth
