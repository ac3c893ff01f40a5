// A batch's jobs on the slots that are on offer, with the objective that joint placement maximises:
//     the sum over jobs of  weight x (best slowdown it could have alone) / (its slowdown)
// A job that feels a slow slot loses more by it than one that does not, so the sensitive jobs end
// up on the good slots without being ranked by hand. Two small terms look after the jobs that come
// later: they keep fast slots from jobs that cannot use them, and free slots together on a node.
//
// The only move is to exchange who holds two slots, so no slot is ever held twice.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "policies/placement/batch.hpp"

namespace berth {

/// A slot's place among those on offer, which are in order.
using Cell = std::uint32_t;
using Cells = std::vector<Cell>;
using Exchange = std::pair<Cell, Cell>;

class Assignment {
public:
    static constexpr std::uint32_t nobody = UINT32_MAX;

    /// `offered` is sorted, and includes the batch's own slots. `ram` is what the batch leaves
    /// free.
    Assignment(const SpeedModel& model, const Batch& batch, Slots offered, FreeRam ram);

    [[nodiscard]] std::size_t size() const { return offered_.size(); }
    [[nodiscard]] const std::vector<Cells>& nodes() const { return nodes_; }
    [[nodiscard]] std::uint32_t node_of(Cell cell) const { return cells_[cell].node; }
    [[nodiscard]] std::uint32_t holder_of(Cell cell) const { return cells_[cell].holder; }
    [[nodiscard]] SlotId slot_at(Cell cell) const { return offered_[cell]; }
    [[nodiscard]] Cells cells_at(const Slots& slots) const;

    [[nodiscard]] const Cells& cells_of(std::size_t job) const { return jobs_[job].cells; }
    [[nodiscard]] Slots slots_of(std::size_t job) const;

    /// The job's score on that cell, raised by what later jobs would lose with the slot.
    [[nodiscard]] double score(std::size_t job, Cell cell) const {
        return scores_[jobs_[job].first_score + cell];
    }

    /// What the objective counts as the job's slowdown on those cells.
    [[nodiscard]] double cost(std::size_t job, const Cells& cells) const;
    void set_best_cost(std::size_t job, double cost);

    [[nodiscard]] double objective() const;

    /// No cell may be in two of the exchanges. A job that they leave outside its pool or its shape,
    /// or a node that they leave short of memory, takes the objective far below any valid one.
    void exchange(std::span<const Exchange> exchanges);
    bool exchange_if_better(std::span<const Exchange> exchanges);

    /// The jobs that the last exchange was about.
    [[nodiscard]] const std::vector<std::uint32_t>& touched() const { return touched_; }

    /// How many cells have been looked at.
    [[nodiscard]] std::size_t effort() const { return effort_; }

private:
    struct CellState {
        std::uint32_t node = 0;
        std::uint32_t clique = 0;
        std::uint32_t holder = nobody;
        std::uint32_t position = 0;  ///< The cell's index among its holder's cells.
        std::uint32_t home_of = nobody;
    };
    struct Job {
        const Placement* placement;
        std::size_t first_score;
        Cells cells;
        double best_cost = 1;
        double value = 0;
        Bytes ram_per_slot = placement->demand.ram_per_slot;
    };

    void price_slots(const Batch& batch);
    void swap_holders(std::span<const Exchange> exchanges);
    [[nodiscard]] double value(std::size_t job) const;
    [[nodiscard]] bool has_shape(const Cells& cells, const Demand& demand) const;

    const SpeedModel* model_;
    Slots offered_;
    std::vector<CellState> cells_;
    std::vector<Cells> nodes_;
    std::vector<double> scores_;  ///< Each cell's score, class by class.
    std::vector<Job> jobs_;
    FreeRam ram_;
    std::vector<int> free_on_node_;
    long togetherness_ = 0;  ///< The sum over nodes of (free slots)², less what it was at first.
    double togetherness_weight_ = 0;
    std::vector<std::uint32_t> touched_;
    std::vector<double> new_values_;
    mutable std::vector<std::size_t> ranks_on_node_;  ///< Scratch; all 0 between calls.
    mutable std::size_t effort_ = 0;
};

}  // namespace berth
