#include "policies/placement/joint.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <utility>
namespace berth {
namespace {

/// A job gives up this share of what a slot is worth to later jobs: about 2% of its own speed
/// to leave them one that is 30% faster.
constexpr double regard_for_later_jobs = 0.1;

/// The worth of one wholly free node to later wide jobs, as a share of one job's speed.
constexpr double worth_of_a_free_node = 0.04;

/// With no later jobs, those two terms only settle ties.
constexpr double tie_break = 1e-4;

/// The mean score counts a little beside the highest, so that swapping out one of two slow slots
/// is already a gain.
constexpr double weight_of_mean_score = 0.02;

/// The search stops after it has looked at this many slots, which takes some tens of milliseconds.
constexpr std::size_t search_effort = 400'000;

/// How many of its favourite sets a job tries to take from others.
constexpr std::size_t claims_per_job = 8;

constexpr double least_gain = 1e-9;

/// The model with each slot's score raised by what later jobs would lose with the slot.
SpeedModel with_opportunity_cost(SpeedModel model, const Batch& batch) {
    const auto later_ranks = static_cast<double>(
        std::reduce(batch.later_ranks.begin(), batch.later_ranks.end(), std::size_t{1}));
    for (const SlotId slot : model.cluster.slots.ids()) {
        double worth = 0;
        for (const ClassId id : model.scores.ids()) {
            const double share = static_cast<double>(batch.later_ranks[id]) / later_ranks;
            // Capped, so that one freak score cannot outweigh a job's own speed.
            const double speed = std::min(1 / model.scores[id].of[slot], 2.0);
            worth += (regard_for_later_jobs * share + tie_break) * speed;
        }
        for (ClassScores& scores : model.scores) scores.of[slot] *= 1 + worth;
    }
    return model;
}

double togetherness_weight(const Cluster& cluster, const Batch& batch) {
    const double node_size = std::ranges::max(cluster.slots, {}, &Slot::number).number + 1;
    return (batch.later_wide_jobs > 0 ? worth_of_a_free_node : tie_break) / (node_size * node_size);
}

class Search {
public:
    Search(const SpeedModel& model, FreeSlots& free, Batch& batch)
        : model_(with_opportunity_cost(model, batch)),
          togetherness_weight_(togetherness_weight(model.cluster, batch)),
          free_(free),
          jobs_(batch.placements),
          holder_(model.cluster.slots.size()) {
        for (const Placement& job : jobs_) free_.release(job.slots);
        for (const Placement& job : jobs_) wishes_.push_back(&wishes_of(job));
        for (std::size_t job = 0; job < jobs_.size(); ++job) settle(job, jobs_[job].slots);
    }

    void run() {
        std::vector<std::size_t> everyone(jobs_.size());
        std::iota(everyone.begin(), everyone.end(), 0);
        try_move(everyone, std::nullopt);
        for (bool improved = jobs_.size() > 1; improved;) {
            improved = false;
            for (std::size_t job = 0; job < jobs_.size() && effort_ < search_effort; ++job) {
                improved |= try_claims(job);
                improved |= try_swaps(job);
            }
        }
    }

private:
    /// What a job would do if it had all of the batch's slots to itself.
    struct Wishes {
        std::vector<Slots> favourites;
        double best_cost = 1;
        double sensitivity = 1;  ///< Its slowest slot over its fastest.
    };

    [[nodiscard]] double cost(const Placement& job, const Slots& slots) const {
        double sum = 0;
        for (const SlotId slot : slots) sum += model_.scores[job.job_class].of[slot];
        const double mean = sum / static_cast<double>(slots.size());
        const double penalty = model_.spans_nodes(slots) ? model_.locality_penalty : 1;
        return penalty *
               std::lerp(model_.worst_score(job.job_class, slots), mean, weight_of_mean_score);
    }

    [[nodiscard]] double value(std::size_t job, const Slots& slots) const {
        return wishes_[job]->best_cost / cost(jobs_[job], slots);
    }

    [[nodiscard]] double objective() const {
        return total_value_ + togetherness_weight_ * static_cast<double>(free_.togetherness());
    }

    const Wishes& wishes_of(const Placement& job) {
        const auto [entry, is_new] = wishes_by_kind_.try_emplace({job.job_class, job.demand});
        Wishes& wishes = entry->second;
        if (!is_new) return wishes;
        const std::vector<Slots> nodes = free_.in(job.demand.pool);
        wishes.favourites = model_.fastest_sets(job.job_class, job.demand, nodes);
        std::ranges::stable_sort(wishes.favourites, {},
                                 [&](const Slots& set) { return cost(job, set); });
        wishes.favourites.resize(std::min(wishes.favourites.size(), claims_per_job));
        wishes.best_cost = cost(job, wishes.favourites.front());
        for (const Slots& node : nodes) {
            const double worst = model_.worst_score(job.job_class, node);
            wishes.sensitivity = std::max(wishes.sensitivity, worst / wishes.best_cost);
        }
        return wishes;
    }

    void settle(std::size_t job, Slots slots) {
        free_.take(slots);
        for (const SlotId slot : slots) holder_[slot] = job;
        total_value_ += value(job, slots);
        jobs_[job].slots = std::move(slots);
    }

    Slots evict(std::size_t job) {
        Slots slots = std::exchange(jobs_[job].slots, {});
        if (slots.empty()) return slots;
        free_.release(slots);
        for (const SlotId slot : slots) holder_[slot].reset();
        total_value_ -= value(job, slots);
        return slots;
    }

    /// Gives a job that has no slots the free set that adds most to the objective, if any fits.
    bool settle_best(std::size_t job) {
        const Placement& wanted = jobs_[job];
        effort_ += free_.count() + model_.cluster.nodes.size();
        Slots best;
        double best_worth = 0;
        for (Slots& set :
             model_.fastest_sets(wanted.job_class, wanted.demand, free_.in(wanted.demand.pool))) {
            free_.take(set);
            const double worth = objective() + value(job, set);
            free_.release(set);
            if (best.empty() || worth > best_worth + least_gain) {
                best = std::move(set);
                best_worth = worth;
            }
        }
        if (best.empty()) return false;
        settle(job, std::move(best));
        return true;
    }

    /// Runs `resettle` with the movers evicted, and undoes it unless it raises the objective.
    template <typename Resettle>
    bool keep_if_better(const std::vector<std::size_t>& movers, Resettle resettle) {
        const double before = objective();
        std::vector<Slots> homes;
        homes.reserve(movers.size());
        for (const std::size_t job : movers) homes.push_back(evict(job));
        if (resettle() && objective() > before + least_gain) return true;
        for (const std::size_t job : movers) evict(job);
        for (std::size_t i = 0; i < movers.size(); ++i) settle(movers[i], std::move(homes[i]));
        return false;
    }

    /// Places the movers afresh: the first on `claim` if there is one, and the others on the best
    /// that is left, those with the most to lose choosing first.
    bool try_move(std::vector<std::size_t> movers, const std::optional<Slots>& claim) {
        const auto choosers = movers.begin() + (claim ? 1 : 0);
        std::ranges::stable_sort(choosers, movers.end(), std::greater{}, [&](std::size_t job) {
            return std::pair(jobs_[job].demand.ranks, wishes_[job]->sensitivity);
        });
        return keep_if_better(movers, [&] {
            if (claim) settle(movers.front(), *claim);
            return std::all_of(choosers, movers.end(),
                               [&](std::size_t job) { return settle_best(job); });
        });
    }

    /// Moves a job to the best free set, or to one of its favourites, displacing whoever is there.
    bool try_claims(std::size_t job) {
        bool improved = try_move({job}, std::nullopt);
        for (const Slots& favourite : wishes_[job]->favourites) {
            if (favourite == jobs_[job].slots) continue;
            std::vector<std::size_t> movers{job};
            for (const SlotId slot : favourite) {
                const auto holder = holder_[slot];
                if (holder && std::ranges::count(movers, *holder) == 0) movers.push_back(*holder);
            }
            improved |= try_move(movers, favourite);
        }
        return improved;
    }

    /// Trades single slots with each later job of the batch.
    bool try_swaps(std::size_t job) {
        bool improved = false;
        for (std::size_t other = job + 1; other < jobs_.size(); ++other) {
            for (std::size_t mine = 0; mine < jobs_[job].slots.size(); ++mine) {
                for (std::size_t theirs = 0; theirs < jobs_[other].slots.size(); ++theirs) {
                    if (effort_ >= search_effort) return improved;
                    improved |= try_swap(job, mine, other, theirs);
                }
            }
        }
        return improved;
    }

    bool try_swap(std::size_t first, std::size_t first_rank, std::size_t second,
                  std::size_t second_rank) {
        Slots a = jobs_[first].slots;
        Slots b = jobs_[second].slots;
        effort_ += a.size() + b.size();
        std::swap(a[first_rank], b[second_rank]);
        std::ranges::sort(a);
        std::ranges::sort(b);
        const double gain = value(first, a) - value(first, jobs_[first].slots) + value(second, b) -
                            value(second, jobs_[second].slots);
        if (gain <= least_gain || !satisfies(model_.cluster, a, jobs_[first].demand) ||
            !satisfies(model_.cluster, b, jobs_[second].demand)) {
            return false;
        }
        evict(first);
        evict(second);
        settle(first, std::move(a));
        settle(second, std::move(b));
        return true;
    }

    SpeedModel model_;
    double togetherness_weight_;
    FreeSlots& free_;
    std::vector<Placement>& jobs_;
    IdVector<SlotId, std::optional<std::size_t>> holder_;
    std::map<std::pair<ClassId, Demand>, Wishes> wishes_by_kind_;
    std::vector<const Wishes*> wishes_;
    double total_value_ = 0;
    std::size_t effort_ = 0;
};

}  // namespace

void place_jointly(const SpeedModel& model, FreeSlots& free, Batch& batch) {
    Search(model, free, batch).run();
}

}  // namespace berth
