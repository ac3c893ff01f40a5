#include "workloads/model/network.hpp"

#include <cassert>
#include <cmath>

#include "workloads/model/random.hpp"

namespace berth::workloads {

std::size_t parameter_count(const Widths& widths) {
    std::size_t count = 0;
    for (std::size_t i = 1; i < widths.size(); ++i) count += (widths[i - 1] + 1) * widths[i];
    return count;
}

std::vector<float> initial_parameters(const Widths& widths, std::uint32_t seed) {
    Random random(seed);
    std::vector<float> parameters;
    for (std::size_t i = 1; i < widths.size(); ++i) {
        const double bound = std::sqrt(6 / static_cast<double>(widths[i - 1]));
        for (std::size_t weight = 0; weight < widths[i - 1] * widths[i]; ++weight) {
            parameters.push_back(static_cast<float>((2 * random.fraction() - 1) * bound));
        }
        parameters.insert(parameters.end(), widths[i], 0.0F);
    }
    return parameters;
}

Network::Network(Device& device, const Widths& widths, std::span<const float> parameters,
                 std::size_t capacity)
    : device_(&device),
      layout_{widths.front(), capacity},
      parameters_(device.allocate(parameters.size())),
      batch_(device.allocate(layout_.floats_for(capacity))),
      results_(device.filled(2 * capacity, 0)) {
    assert(parameters.size() == parameter_count(widths));
    device.upload(parameters, parameters_.get());
    for (const std::size_t width : widths) {
        constexpr std::size_t cache_line = 16;
        const std::size_t stride = (width / cache_line + 1) * cache_line;
        if (!levels_.empty()) {
            offsets_.push_back(offsets_.back() + (levels_.back().width + 1) * width);
        }
        levels_.push_back({width, stride, device.filled(stride * capacity, 1),
                           device.allocate(levels_.empty() ? 1 : stride * capacity)});
    }
}

void Network::forward(std::size_t samples) {
    assert(samples > 0 && samples <= layout_.capacity);
    const Signals& inputs = levels_.front();
    device_->apply(Unpack{layout_.pixels_in(batch_.get()), inputs.activations.get(), inputs.width,
                          samples, inputs.stride});

    // a = max(W x + b, 0), without the max in the last layer
    for (std::size_t layer = 0; layer < depth(); ++layer) {
        const Signals& out = levels_[layer + 1];
        device_->multiply(layer_in(parameters(), layer), levels_[layer].with_ones(samples),
                          out.view(out.activations, samples),
                          layer + 1 < depth() ? Finish(Rectify{}) : Keep{});
    }
    const Signals& last = levels_.back();
    device_->apply(SoftmaxLoss{
        last.activations.get(), BatchLayout::labels_in(batch_.get()), dials(), last.errors.get(),
        results_.get(), results_.get() + layout_.capacity, last.width, last.stride, samples});
}

void Network::backward(std::size_t layer, std::size_t samples, float* gradient,
                       const Finish& finish) {
    const Signals& in = levels_[layer];
    const Signals& out = levels_[layer + 1];
    const Matrix errors = out.view(out.errors, samples);

    // The errors below are (W' e) where x > 0. They come first, as `finish` may change W.
    if (layer > 0) {
        const Matrix weights{parameters() + offsets_[layer], out.width, in.width};
        device_->multiply(weights.transposed(), errors, in.view(in.errors, samples),
                          Gate{in.activations.get()});
    }
    device_->multiply(errors, in.with_ones(samples).transposed(), layer_in(gradient, layer),
                      finish);
}

}  // namespace berth::workloads
