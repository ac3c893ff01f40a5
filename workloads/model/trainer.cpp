#include "workloads/model/trainer.hpp"

#include <algorithm>
#include <array>

#include "workloads/model/random.hpp"

namespace berth::workloads {
namespace {

constexpr std::size_t cells_after_gradient = 2;

}  // namespace

Trainer::Trainer(const Gang& gang, const Dataset& data, Checkpoint start)
    : gang_(&gang),
      data_(&data),
      state_(std::move(start)),
      network_(gang.device(), state_.widths, state_.parameters,
               (std::min(state_.batch, data.size()) - 1) / gang.job().size + 1),
      velocity_(gang.device().allocate(state_.velocity.size())),
      message_(gang.device().allocate(state_.parameters.size() + cells_after_gradient)) {
    gang.device().upload(state_.velocity, velocity_.get());
}

std::span<const std::size_t> Trainer::next_samples() {
    const std::uint64_t epoch = state_.steps / steps_per_epoch();
    const std::size_t first = state_.steps % steps_per_epoch() * state_.batch;
    if (first == 0 || order_.empty()) {
        order_ =
            Random(static_cast<std::uint32_t>(state_.seed), static_cast<std::uint32_t>(epoch + 1))
                .permutation(data_->size());
    }
    return std::span(order_).subspan(first, std::min(state_.batch, order_.size() - first));
}

StepResult Trainer::step(float rate) {
    const Stopwatch whole;
    Device& device = gang_->device();
    const std::size_t count = state_.parameters.size();
    const std::span<const std::size_t> samples = next_samples();
    if (const auto [first, last] = gang_->job().share_of(samples.size()); first < last) {
        data_->gather(samples.subspan(first, last - first), batch_);
        network_.forward(batch_, 1 / static_cast<float>(samples.size()));
        network_.backward(message_.get());
    } else {
        device.apply(Fill{message_.get(), 0, count + 1});
    }
    device.apply(Fill{message_.get() + count + 1, is_asked_to_stop() ? 1.0F : 0.0F, 1});
    device.wait();

    const Stopwatch collective;
    gang_->collectives().all_reduce(message_.get(), count + cells_after_gradient);
    const double collective_seconds = collective.seconds();

    device.apply(MomentumStep{network_.parameters(), velocity_.get(), message_.get(), rate,
                              momentum, count});
    std::array<float, cells_after_gradient> totals{};
    device.download(message_.get() + count, totals);
    ++state_.steps;
    return {totals[0] / static_cast<double>(samples.size()), whole.seconds(), collective_seconds,
            totals[1] > 0};
}

Checkpoint Trainer::checkpoint() const {
    const std::size_t count = state_.parameters.size();
    return {.widths = state_.widths,
            .steps = state_.steps,
            .batch = state_.batch,
            .seed = state_.seed,
            .parameters = gang_->device().copy_of(network_.parameters(), count),
            .velocity = gang_->device().copy_of(velocity_.get(), count)};
}

}  // namespace berth::workloads
