#include "workloads/model/trainer.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

#include "workloads/model/random.hpp"

namespace berth::workloads {
namespace {

/// Rounding can give a rank a sample more of a smaller batch.
std::size_t capacity_for(const Job& job, std::size_t batch) {
    return job.share_of(batch).size() + 1;
}

}  // namespace

Trainer::Trainer(const Gang& gang, const Dataset& data, Checkpoint start)
    : gang_(&gang),
      data_(&data),
      state_(std::move(start)),
      network_(gang.device(), state_.widths, state_.parameters,
               capacity_for(gang.job(), batch_at(0))),
      feeder_(gang.device(), network_.layout()),
      velocity_(gang.device().allocate(state_.velocity.size())),
      gradient_(gang.collectives().allocate(state_.parameters.size() + Tally::size)),
      whole_batch_(record_stages(gang.job().share_of(batch_at(0)).size())),
      last_batch_(record_stages(gang.job().share_of(batch_at(steps_per_epoch() - 1)).size())),
      order_(data.size()) {
    Device& device = gang.device();
    device.upload(state_.velocity, velocity_.get());
    if (gang.job().size > 1) {
        const Finishing<Descend> update{descent_of(0), gradient_, state_.parameters.size()};
        update_ = device.record([&device, update] { device.apply(update); });
    }
    gather_for(state_.steps);
}

Descend Trainer::descent_of(std::size_t layer) const {
    const std::size_t offset = network_.offset_of(layer);
    return {network_.parameters() + offset, velocity_.get() + offset, network_.dials(), momentum};
}

Trainer::Stages Trainer::record_stages(std::size_t samples) {
    Device& device = gang_->device();
    const auto forward = [=, this, &device] {
        if (samples > 0) network_.forward(samples);
        device.apply(Tally{network_.results(), samples, network_.dials(), tally()});
    };
    if (gang_->job().size == 1) {
        return {device.record([=, this] {
            forward();
            for (std::size_t layer = network_.depth(); layer-- > 0;) {
                network_.backward(layer, samples, gradient_, descent_of(layer));
            }
        })};
    }
    Stages stages;
    for (std::size_t layer = network_.depth(); layer-- > 0;) {
        const std::size_t first = network_.offset_of(layer);
        const Fill nothing{gradient_ + first, 0, network_.offset_of(layer + 1) - first};
        stages.push_back(device.record([=, this, &device] {
            if (layer + 1 == network_.depth()) forward();
            if (samples > 0) {
                network_.backward(layer, samples, gradient_, Keep{});
            } else {
                device.apply(nothing);
            }
        }));
    }
    return stages;
}

std::size_t Trainer::batch_at(std::uint64_t step) const {
    return std::min(state_.batch, data_->size() - step % steps_per_epoch() * state_.batch);
}

void Trainer::gather_for(std::uint64_t step) {
    if (const std::uint64_t epoch = step / steps_per_epoch(); epoch != epoch_of_order_) {
        Random(static_cast<std::uint32_t>(state_.seed), static_cast<std::uint32_t>(epoch + 1))
            .permute(order_);
        epoch_of_order_ = epoch;
    }
    const Job::Share own = gang_->job().share_of(batch_at(step));
    feeder_.gather(*data_, std::span(order_).subspan(
                               step % steps_per_epoch() * state_.batch + own.first, own.size()));
}

StepResult Trainer::step(float rate) {
    const Stopwatch stopwatch;

    Communicator& collectives = gang_->collectives();
    const std::size_t samples = batch_at(state_.steps);
    network_.load(
        feeder_.with({rate, 1 / static_cast<float>(samples), is_asked_to_stop() ? 1.0F : 0.0F}));

    std::size_t layer = network_.depth();
    std::size_t end = network_.offset_of(layer) + Tally::size;
    for (const Routine& stage : samples == batch_at(0) ? whole_batch_ : last_batch_) {
        stage();
        const std::size_t first = network_.offset_of(--layer);
        collectives.start(Collective::all_reduce, gradient_ + first,
                          std::exchange(end, first) - first);
    }
    gather_for(++state_.steps);
    const double collective_seconds = collectives.finish();
    if (update_) update_();

    std::array<float, Tally::size> told{};
    gang_->device().download(tally(), told);
    return {{state_.steps, stopwatch.seconds(), collective_seconds},
            gang_->job().share_of(samples).size(),
            std::accumulate(told.begin() + 1, told.end(), 0.0) / static_cast<double>(samples),
            told.front() > 0};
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
