#include "policies/placement/assignment.hpp"

#include <algorithm>
#include <numeric>

namespace berth {
namespace {

/// A job gives up this share of what a slot is worth to later jobs: about 2% of its own speed
/// to leave them one that is 30% faster.
constexpr double regard_for_later_jobs = 0.1;

/// The worth of one wholly free node to later wide jobs, as a share of one job's speed.
constexpr double worth_of_a_free_node = 0.15;

/// With no later jobs, those two terms only settle ties.
constexpr double tie_break = 1e-4;

/// The mean score counts a little beside the highest, so that swapping out one of two slow slots
/// is already a gain.
constexpr double weight_of_mean_score = 0.02;

constexpr double least_gain = 1e-7;
constexpr double value_of_a_misfit = -1e9;

double share_staying_put(const Batch& batch) {
    return static_cast<double>(std::ranges::count(batch.placements, true, &Placement::stays_put)) /
           static_cast<double>(batch.placements.size());
}

}  // namespace

Assignment::Assignment(const SpeedModel& model, const Batch& batch, Slots offered, FreeRam ram)
    : model_(&model), offered_(std::move(offered)), cells_(offered_.size()), ram_(std::move(ram)) {
    int node_size = 1;
    for (Cell cell = 0; cell < size(); ++cell) {
        const Slot& slot = model.cluster.slots[slot_at(cell)];
        if (cell == 0 || slot.node != model.cluster.slots[slot_at(cell - 1)].node) {
            nodes_.emplace_back();
        }
        nodes_.back().push_back(cell);
        cells_[cell].node = static_cast<std::uint32_t>(nodes_.size() - 1);
        cells_[cell].clique = static_cast<std::uint32_t>(slot.clique);
        node_size = std::max(node_size, slot.number + 1);
    }
    togetherness_weight_ =
        (tie_break +
         (batch.later_wide_jobs > 0 ? worth_of_a_free_node * share_staying_put(batch) : 0)) /
        (node_size * node_size);
    price_slots(batch);

    for (const Placement& placement : batch.placements) {
        const auto job = static_cast<std::uint32_t>(jobs_.size());
        jobs_.push_back({&placement, index_of(placement.sensitivity.job_class) * size(),
                         cells_at(placement.slots)});
        std::uint32_t position = 0;
        for (const Cell cell : jobs_.back().cells) {
            cells_[cell].holder = job;
            cells_[cell].position = position++;
        }
        for (const Cell cell : cells_at(placement.home)) cells_[cell].home_of = job;
    }
    ranks_on_node_.resize(nodes_.size());
    free_on_node_.resize(nodes_.size());
    for (const CellState& cell : cells_) free_on_node_[cell.node] += cell.holder == nobody ? 1 : 0;
}

void Assignment::price_slots(const Batch& batch) {
    const auto later_ranks = static_cast<double>(
        std::reduce(batch.later_ranks.begin(), batch.later_ranks.end(), std::size_t{1}));
    const double regard = regard_for_later_jobs * share_staying_put(batch);
    const Scores& scores = model_->scores;
    scores_.resize(scores.size() * size());
    for (Cell cell = 0; cell < size(); ++cell) {
        double worth = 0;
        for (const ClassId id : scores.ids()) {
            const double share = static_cast<double>(batch.later_ranks[id]) / later_ranks;
            // Capped, so that one freak score cannot outweigh a job's own speed.
            worth += (regard * share + tie_break) * std::min(1 / scores[id].of[slot_at(cell)], 2.0);
        }
        for (const ClassId id : scores.ids()) {
            scores_[index_of(id) * size() + cell] = scores[id].of[slot_at(cell)] * (1 + worth);
        }
    }
}

Cells Assignment::cells_at(const Slots& slots) const {
    Cells cells;
    for (const SlotId slot : slots) {
        const auto place = std::ranges::lower_bound(offered_, slot);
        if (place != offered_.end() && *place == slot) {
            cells.push_back(static_cast<Cell>(place - offered_.begin()));
        }
    }
    return cells;
}

Slots Assignment::slots_of(std::size_t job) const {
    Slots slots;
    for (const Cell cell : cells_of(job)) slots.push_back(slot_at(cell));
    std::ranges::sort(slots);
    return slots;
}

double Assignment::cost(std::size_t job, const Cells& cells) const {
    const Interconnect& interconnect = model_->interconnect;
    const SlotId first = slot_at(cells.front());
    std::size_t level = island_level;
    double worst = 0;
    double sum = 0;
    for (const Cell cell : cells) {
        worst = std::max(worst, score(job, cell));
        sum += score(job, cell);
        while (level + 1 < interconnect.levels() &&
               interconnect.group(level, slot_at(cell)) != interconnect.group(level, first)) {
            ++level;
        }
    }
    effort_ += cells.size();
    const double worst_score =
        worst + weight_of_mean_score * (sum / static_cast<double>(cells.size()) - worst);
    return worst_score *
           interconnect.penalty(level, jobs_[job].placement->sensitivity.locality_penalty);
}

bool Assignment::has_shape(const Cells& cells, const Demand& demand) const {
    const bool may_be_uneven = demand.shape == Shape::any;
    if (demand.slots_per_rank == 1 && (may_be_uneven || cells.size() <= 2)) return true;
    for (const Cell cell : cells) ++ranks_on_node_[node_of(cell)];
    const std::size_t on_first = ranks_on_node_[node_of(cells.front())];
    const bool fits =
        on_first % demand.slots_per_rank == 0 && std::ranges::all_of(cells, [&](Cell cell) {
            const std::size_t here = ranks_on_node_[node_of(cell)];
            return here == on_first || (may_be_uneven && here % demand.slots_per_rank == 0);
        });
    for (const Cell cell : cells) ranks_on_node_[node_of(cell)] = 0;
    return fits;
}

double Assignment::value(std::size_t job) const {
    const Placement& placement = *jobs_[job].placement;
    const Cells& cells = cells_of(job);
    const Pool& pool = model_->cluster.pools[placement.demand.pool];
    const std::uint32_t clique = cells_[cells.front()].clique;
    bool is_home = true;
    for (const Cell cell : cells) {
        if (!pool[slot_at(cell)] || cells_[cell].clique != clique) return value_of_a_misfit;
        is_home = is_home && cells_[cell].home_of == job;
    }
    if (!has_shape(cells, placement.demand)) return value_of_a_misfit;
    return placement.weight * (is_home ? 1 : 1 - placement.move_loss) * jobs_[job].best_cost /
           cost(job, cells);
}

void Assignment::set_best_cost(std::size_t job, double cost) {
    jobs_[job].best_cost = cost;
    jobs_[job].value = value(job);
}

double Assignment::objective() const {
    double sum = togetherness_weight_ * static_cast<double>(togetherness_) +
                 value_of_a_misfit * static_cast<double>(ram_.overdrawn_nodes());
    for (const Job& job : jobs_) sum += job.value;
    return sum;
}

void Assignment::swap_holders(std::span<const Exchange> exchanges) {
    touched_.clear();
    for (const auto& [first, second] : exchanges) {
        std::swap(cells_[first].holder, cells_[second].holder);
        std::swap(cells_[first].position, cells_[second].position);
        for (const auto& [cell, other] : {Exchange{first, second}, Exchange{second, first}}) {
            const CellState& state = cells_[cell];
            const int freed =
                (state.holder == nobody ? 1 : 0) - (cells_[other].holder == nobody ? 1 : 0);
            int& free = free_on_node_[state.node];
            togetherness_ += static_cast<long>(freed) * (2 * free + freed);
            free += freed;
            if (state.holder == nobody) continue;
            Job& job = jobs_[state.holder];
            job.cells[state.position] = cell;
            if (job.ram_per_slot > 0) {
                ram_.release(slot_at(other), job.ram_per_slot);
                ram_.take(slot_at(cell), job.ram_per_slot);
            }
            if (std::ranges::find(touched_, state.holder) == touched_.end()) {
                touched_.push_back(state.holder);
            }
        }
    }
    effort_ += 4 * exchanges.size();
}

void Assignment::exchange(std::span<const Exchange> exchanges) {
    swap_holders(exchanges);
    for (const std::uint32_t job : touched_) jobs_[job].value = value(job);
}

bool Assignment::exchange_if_better(std::span<const Exchange> exchanges) {
    const long was_together = togetherness_;
    swap_holders(exchanges);
    double gain = togetherness_weight_ * static_cast<double>(togetherness_ - was_together);
    new_values_.clear();
    for (const std::uint32_t job : touched_) {
        gain += new_values_.emplace_back(value(job)) - jobs_[job].value;
    }
    if (gain <= least_gain || ram_.overdrawn_nodes() > 0) {
        swap_holders(exchanges);
        return false;
    }
    for (std::size_t i = 0; i < touched_.size(); ++i) jobs_[touched_[i]].value = new_values_[i];
    return true;
}

}  // namespace berth
