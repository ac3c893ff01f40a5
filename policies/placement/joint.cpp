#include "policies/placement/joint.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <set>

#include "policies/placement/assignment.hpp"

namespace berth {
namespace {

/// In cells looked at, of which a core manages some tens of millions a second.
constexpr std::size_t least_effort = 100'000;
constexpr std::size_t effort_per_rank = 3'000;
constexpr std::size_t most_effort = 15'000'000;

/// Where there are more slots or nodes than this, a job tries a random few.
constexpr std::size_t most_tried_in_full = 128;
constexpr std::size_t tried_at_random = 16;

/// How many of its best sets a job tries to take from others.
constexpr std::size_t most_favourites = 4;

/// Building afresh costs (jobs x slots on offer), and is left out past this.
constexpr std::size_t largest_rebuild = 50'000;

Slots all_on_offer(const FreeSlots& free, const Batch& batch) {
    std::set<PoolId> pools;
    Slots offered;
    for (const Placement& job : batch.placements) {
        offered.insert(offered.end(), job.slots.begin(), job.slots.end());
        if (!pools.insert(job.demand.pool).second) continue;
        for (const Slots& node : free.in(job.demand.pool)) {
            offered.insert(offered.end(), node.begin(), node.end());
        }
    }
    std::ranges::sort(offered);
    offered.erase(std::ranges::unique(offered).begin(), offered.end());
    return offered;
}

class Search {
public:
    Search(const SpeedModel& model, const Batch& batch, const FreeSlots& free, Random& random)
        : model_(&model),
          jobs_(&batch.placements),
          assignment_(model, batch, all_on_offer(free, batch), free.ram()),
          ram_on_offer_(free.ram()),
          random_(&random) {
        for (const Placement& job : *jobs_) {
            ram_on_offer_.release(job.slots, job.demand.ram_per_slot);
        }
        const std::vector<bool> none_taken(assignment_.size());
        for (std::size_t job = 0; job < jobs_->size(); ++job) {
            const Placement& wanted = (*jobs_)[job];
            const auto [kind, is_new] =
                favourites_by_kind_.try_emplace({wanted.sensitivity.job_class, wanted.demand});
            if (is_new) kind->second = best_sets(job, none_taken, ram_on_offer_, most_favourites);
            favourites_.push_back(&kind->second);
            assignment_.set_best_cost(job, assignment_.cost(job, kind->second.front()));
            effort_allowed_ =
                std::min(most_effort, effort_allowed_ + effort_per_rank * wanted.demand.slots);
        }
    }

    /// Climbs from where the jobs are and from a greedy start, and keeps the better.
    const Assignment& run() {
        climb();
        if (jobs_->size() == 1 || jobs_->size() * assignment_.size() > largest_rebuild) {
            return assignment_;
        }
        Assignment first = assignment_;
        effort_allowed_ += assignment_.effort();
        if (rebuild()) climb();
        if (first.objective() >= assignment_.objective()) assignment_ = std::move(first);
        return assignment_;
    }

private:
    /// The job's best sets among the cells that are not taken, best first.
    [[nodiscard]] std::vector<Cells> best_sets(std::size_t job, const std::vector<bool>& taken,
                                               const FreeRam& ram, std::size_t count) const {
        const Placement& wanted = (*jobs_)[job];
        const Pool& pool = model_->cluster.pools[wanted.demand.pool];
        std::vector<Slots> nodes;
        for (const Cells& node : assignment_.nodes()) {
            Slots usable;
            for (const Cell cell : node) {
                if (!taken[cell] && pool[assignment_.slot_at(cell)]) {
                    usable.push_back(assignment_.slot_at(cell));
                }
            }
            if (!usable.empty()) nodes.push_back(std::move(usable));
        }
        std::vector<std::pair<double, Cells>> ranked;
        for (const Slots& set : model_->fastest_sets(wanted.sensitivity.job_class, wanted.demand,
                                                     std::move(nodes), ram)) {
            Cells cells = assignment_.cells_at(set);
            const double cost = assignment_.cost(job, cells);
            ranked.emplace_back(cost, std::move(cells));
        }
        std::vector<Cells> sets(std::min(count, ranked.size()));
        std::ranges::partial_sort(ranked, ranked.begin() + std::ssize(sets));
        for (std::size_t i = 0; i < sets.size(); ++i) sets[i] = std::move(ranked[i].second);
        return sets;
    }

    /// Each job in turn takes the best that is left: first those that fit a node, the wider before
    /// the narrower, so that nodes are still whole for them. False if some job finds no set.
    bool rebuild() {
        const std::size_t node_size =
            std::ranges::max(assignment_.nodes(), {}, &Cells::size).size();
        std::vector<std::size_t> order(jobs_->size());
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, std::greater{}, [&](std::size_t job) {
            const std::size_t ranks = (*jobs_)[job].demand.slots;
            return std::tuple(ranks > 1, ranks <= node_size, ranks, (*jobs_)[job].weight);
        });
        std::vector<bool> taken(assignment_.size());
        FreeRam ram = ram_on_offer_;
        for (const std::size_t job : order) {
            const std::vector<Cells> best = best_sets(job, taken, ram, 1);
            if (best.empty()) return false;
            assignment_.exchange(exchanges_between(assignment_.cells_of(job), best.front()));
            for (const Cell cell : best.front()) {
                taken[cell] = true;
                ram.take(assignment_.slot_at(cell), (*jobs_)[job].demand.ram_per_slot);
            }
        }
        return true;
    }

    /// A job is looked at again whenever a move touches it.
    void climb() {
        const bool is_sampled = assignment_.size() > most_tried_in_full;
        std::vector<std::size_t> weightiest_first(jobs_->size());
        std::iota(weightiest_first.begin(), weightiest_first.end(), 0);
        std::ranges::stable_sort(weightiest_first, std::greater{},
                                 [&](std::size_t job) { return (*jobs_)[job].weight; });
        for (bool go_on = true; go_on;) {
            const std::size_t moves_before = moves_;
            is_listed_.assign(jobs_->size(), false);
            to_look_at_.clear();
            for (const std::size_t job : weightiest_first) list(job);
            for (; !to_look_at_.empty() && assignment_.effort() < effort_allowed_;
                 to_look_at_.pop_front()) {
                is_listed_[to_look_at_.front()] = false;
                improve(to_look_at_.front());
            }
            go_on = is_sampled && moves_ > moves_before;
        }
    }

    void list(std::size_t job) {
        if (!is_listed_[job]) to_look_at_.push_back(job);
        is_listed_[job] = true;
    }

    void improve(std::size_t job) {
        const Placement& wanted = (*jobs_)[job];
        if (const Cells home = assignment_.cells_at(wanted.home);
            home.size() == wanted.demand.slots) {
            claim(job, home);
        }
        for (const Cells& favourite : *favourites_[job]) claim(job, favourite);
        for (std::size_t rank = 0; rank < wanted.demand.slots; ++rank) {
            some_of(assignment_.size(),
                    [&](std::size_t other) { swap_rank(job, rank, static_cast<Cell>(other)); });
        }
        if (wanted.demand.slots == 1) return;

        some_of(assignment_.nodes().size(),
                [&](std::size_t node) { move_to_node(job, assignment_.cells_of(job), node); });
        std::map<std::uint32_t, Cells> parts;
        for (const Cell cell : assignment_.cells_of(job)) {
            parts[assignment_.node_of(cell)].push_back(cell);
        }
        for (const auto& part : parts) {
            some_of(assignment_.nodes().size(), [&](std::size_t other) {
                if (other == part.first || assignment_.holder_of(part.second.front()) != job) {
                    return;
                }
                if (!swap_nodes(job, part.first, other) && parts.size() > 1 &&
                    (wanted.demand.shape == Shape::even || wanted.demand.slots_per_rank > 1)) {
                    move_to_node(job, part.second, other);
                }
            });
        }
    }

    void some_of(std::size_t count, const auto& try_one) {
        const bool in_full = count <= most_tried_in_full;
        for (std::size_t i = 0;
             i < (in_full ? count : tried_at_random) && assignment_.effort() < effort_allowed_;
             ++i) {
            try_one(in_full ? i : random_->below(count));
        }
    }

    bool attempt(std::span<const Exchange> exchanges) {
        if (exchanges.empty() || !assignment_.exchange_if_better(exchanges)) return false;
        for (const std::uint32_t job : assignment_.touched()) list(job);
        ++moves_;
        return true;
    }

    /// Whoever is displaced from `to` gets what is given up of `from`.
    const std::vector<Exchange>& exchanges_between(Cells from, Cells to) {
        std::ranges::sort(from);
        std::ranges::sort(to);
        exchanges_.clear();
        auto wanted = to.begin();
        for (const Cell given_up : from) {
            if (std::ranges::binary_search(to, given_up)) continue;
            while (std::ranges::binary_search(from, *wanted)) ++wanted;
            exchanges_.emplace_back(given_up, *wanted++);
        }
        return exchanges_;
    }

    void claim(std::size_t job, const Cells& cells) {
        attempt(exchanges_between(assignment_.cells_of(job), cells));
    }

    /// A trade that gains this job nothing is left to the other job to find.
    void swap_rank(std::size_t job, std::size_t rank, Cell other) {
        const Cell own = assignment_.cells_of(job)[rank];
        const std::uint32_t holder = assignment_.holder_of(other);
        if (holder == job || (holder != Assignment::nobody &&
                              assignment_.score(job, other) >= assignment_.score(job, own))) {
            return;
        }
        const Exchange exchange{own, other};
        attempt({&exchange, 1});
    }

    void move_to_node(std::size_t job, const Cells& part, std::size_t node) {
        if (assignment_.nodes()[node].size() < part.size()) return;
        Cells best = assignment_.nodes()[node];
        std::ranges::sort(best, {},
                          [&](Cell cell) { return std::pair(assignment_.score(job, cell), cell); });
        best.resize(part.size());
        attempt(exchanges_between(part, std::move(best)));
    }

    /// Keeps whole the jobs on both, which single trades would have to break up.
    bool swap_nodes(std::size_t job, std::size_t own, std::size_t other) {
        const Cells& here = assignment_.nodes()[own];
        const Cells& there = assignment_.nodes()[other];
        const auto worst = [&](const Cells& node) {
            return assignment_.score(job, std::ranges::max(node, {}, [&](Cell cell) {
                                         return assignment_.score(job, cell);
                                     }));
        };
        if (here.size() != there.size() || worst(there) >= worst(here)) return false;
        exchanges_.clear();
        for (std::size_t i = 0; i < here.size(); ++i) exchanges_.emplace_back(here[i], there[i]);
        return attempt(exchanges_);
    }

    const SpeedModel* model_;
    const std::vector<Placement>* jobs_;
    Assignment assignment_;
    FreeRam ram_on_offer_;
    Random* random_;
    std::map<std::pair<ClassId, Demand>, std::vector<Cells>> favourites_by_kind_;
    std::vector<const std::vector<Cells>*> favourites_;
    std::size_t effort_allowed_ = least_effort;
    std::size_t moves_ = 0;
    std::deque<std::size_t> to_look_at_;
    std::vector<bool> is_listed_;
    std::vector<Exchange> exchanges_;
};

}  // namespace

void place_jointly(const SpeedModel& model, FreeSlots& free, Batch& batch, Random& random) {
    Search search(model, batch, free, random);
    const Assignment& best = search.run();
    std::vector<Placement*> moved;
    for (std::size_t job = 0; job < batch.placements.size(); ++job) {
        Placement& placement = batch.placements[job];
        Slots slots = best.slots_of(job);
        if (slots == placement.slots) continue;
        free.release(std::exchange(placement.slots, std::move(slots)), placement.demand);
        moved.push_back(&placement);
    }
    for (const Placement* job : moved) free.take(job->slots, job->demand);
}

}  // namespace berth
