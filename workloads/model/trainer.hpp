// Synchronous data-parallel SGD. A batch is drawn from the seed and the step alone and then shared
// out, and each sample counts alike. So any number of ranks, at any speeds, learns the same
// weights, up to rounding.
#pragma once

#include <cstdint>

#include "workloads/device/gang.hpp"
#include "workloads/model/checkpoint.hpp"

namespace berth::workloads {

inline constexpr float momentum = 0.9F;

struct StepResult {
    Reporter::Step timing;
    std::size_t samples = 0;  ///< This rank's.
    double loss = 0;          ///< The mean over the whole batch.
    bool must_stop = false;  ///< Some rank was asked to, and all of them learn it in the same step.
};

class Trainer {
public:
    /// The gang and the data must outlive it.
    Trainer(const Gang& gang, const Dataset& data, Checkpoint start);

    [[nodiscard]] Network& network() { return network_; }
    [[nodiscard]] std::uint64_t steps_done() const { return state_.steps; }
    [[nodiscard]] std::uint64_t steps_per_epoch() const {
        return (data_->size() + state_.batch - 1) / state_.batch;
    }

    /// It allocates nothing.
    StepResult step(float rate);

    [[nodiscard]] Checkpoint checkpoint() const;

private:
    /// The device's work for one size of batch. With several ranks there is a stage for each layer,
    /// from the last, so that its gradient can travel during the next.
    using Stages = std::vector<Routine>;

    [[nodiscard]] Stages record_stages(std::size_t samples);
    [[nodiscard]] Descend descent_of(std::size_t layer) const;
    [[nodiscard]] float* tally() const { return gradient_ + state_.parameters.size(); }
    [[nodiscard]] std::size_t batch_at(std::uint64_t step) const;
    void gather_for(std::uint64_t step);

    const Gang* gang_;
    const Dataset* data_;
    Checkpoint state_;  ///< Its parameters and velocity are those of the start.
    Network network_;
    Feeder feeder_;
    Buffer velocity_;
    float* gradient_;  ///< The tally follows it, and travels with the last layer's.
    Stages whole_batch_;
    Stages last_batch_;  ///< Of an epoch.
    Routine update_;     ///< A lone rank has none, as it descends in the backward pass.
    std::vector<std::size_t> order_;
    std::optional<std::uint64_t> epoch_of_order_;
};

}  // namespace berth::workloads
