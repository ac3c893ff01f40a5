// Synchronous data-parallel SGD. A batch is drawn from the seed and the step alone and then shared
// out, so any number of ranks learns the same weights, up to rounding.
#pragma once

#include <cstdint>

#include "workloads/device/gang.hpp"
#include "workloads/model/checkpoint.hpp"

namespace berth::workloads {

inline constexpr float momentum = 0.9F;

struct StepResult {
    double loss = 0;  ///< The mean over the whole batch.
    double seconds = 0;
    double collective_seconds = 0;  ///< With the wait for slower ranks.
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

    StepResult step(float rate);

    [[nodiscard]] Checkpoint checkpoint() const;

private:
    [[nodiscard]] std::span<const std::size_t> next_samples();

    const Gang* gang_;
    const Dataset* data_;
    Checkpoint state_;  ///< Its parameters and velocity are those of the start.
    Network network_;
    Buffer velocity_;
    Buffer
        message_;  ///< The gradient, the sum of the losses, and the count of ranks that must stop.
    std::vector<std::size_t> order_;
    Batch batch_;
};

}  // namespace berth::workloads
