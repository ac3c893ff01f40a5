#include "workloads/model/network.hpp"

#include <cassert>
#include <cmath>
#include <limits>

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
      capacity_(capacity),
      parameter_count_(parameters.size()),
      parameters_(device.allocate(parameters.size())),
      inputs_(device.allocate(widths.front() * capacity)),
      labels_(device.allocate(capacity)),
      losses_(device.allocate(capacity)),
      predictions_(device.allocate(capacity)),
      ones_(device.filled(capacity, 1)) {
    assert(parameters.size() == parameter_count(widths));
    device.upload(parameters, parameters_.get());
    for (std::size_t i = 1, offset = 0; i < widths.size();
         offset += (widths[i - 1] + 1) * widths[i], ++i) {
        layers_.push_back({widths[i - 1], widths[i], offset, device.allocate(widths[i] * capacity),
                           device.allocate(widths[i] * capacity)});
    }
}

Matrix Network::input_of(std::size_t layer) const {
    return {layer == 0 ? inputs_.get() : layers_[layer - 1].activations.get(),
            layers_[layer].inputs, samples_};
}

void Network::forward(const Batch& batch, float weight) {
    samples_ = batch.labels.size();
    assert(samples_ > 0 && samples_ <= capacity_);
    device_->upload(batch.inputs, inputs_.get());
    device_->upload(batch.labels, labels_.get());

    // a = max(W x + b, 0), without the max in the last layer
    for (std::size_t i = 0; i < layers_.size(); ++i) {
        const Layer& layer = layers_[i];
        const float floor = i + 1 < layers_.size() ? 0 : -std::numeric_limits<float>::infinity();
        device_->multiply(layer.weights_in(parameters()), input_of(i),
                          {layer.activations.get(), layer.outputs, samples_});
        device_->apply(AddBias{layer.activations.get(), layer.biases_in(parameters()).cells, floor,
                               layer.outputs, samples_});
    }
    const Layer& last = layers_.back();
    device_->apply(SoftmaxLoss{last.activations.get(), labels_.get(), last.errors.get(),
                               losses_.get(), predictions_.get(), weight, last.outputs, samples_});
}

void Network::backward(float* gradient) {
    const Matrix ones{ones_.get(), samples_, 1};
    device_->multiply(losses(), ones, {gradient + parameter_count_, 1, 1});
    for (std::size_t i = layers_.size(); i-- > 0;) {
        // dW = e x',  db = e 1,  and the errors of the layer before are (W' e) where x > 0
        const Layer& layer = layers_[i];
        const Matrix errors{layer.errors.get(), layer.outputs, samples_};
        device_->multiply(errors, input_of(i).transposed(), layer.weights_in(gradient));
        device_->multiply(errors, ones, layer.biases_in(gradient));
        if (i == 0) break;
        const Matrix earlier{layers_[i - 1].errors.get(), layer.inputs, samples_};
        device_->multiply(layer.weights_in(parameters()).transposed(), errors, earlier);
        device_->apply(ReluGradient{earlier.cells, input_of(i).cells, earlier.size()});
    }
}

}  // namespace berth::workloads
