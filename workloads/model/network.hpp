// A multi-layer perceptron: ReLU between its layers, and softmax with cross-entropy at its end.
#pragma once

#include <cstdint>
#include <vector>

#include "workloads/device/device.hpp"
#include "workloads/model/batch.hpp"

namespace berth::workloads {

/// Inputs, hidden layers, classes.
using Widths = std::vector<std::size_t>;

/// Each layer's weights (outputs x inputs, column-major) and then its biases, in one array.
[[nodiscard]] std::size_t parameter_count(const Widths& widths);

/// He's uniform weights, and biases of 0.
[[nodiscard]] std::vector<float> initial_parameters(const Widths& widths, std::uint32_t seed);

/// Under every layer's inputs lies a row of ones. Its biases are then one more column of its
/// weights, and neither they nor their gradient need a pass of their own.
class Network {
public:
    /// All memory is taken here, for batches of up to `capacity` samples.
    Network(Device& device, const Widths& widths, std::span<const float> parameters,
            std::size_t capacity);

    [[nodiscard]] float* parameters() const { return parameters_.get(); }
    [[nodiscard]] const BatchLayout& layout() const { return layout_; }
    [[nodiscard]] std::size_t depth() const { return levels_.size() - 1; }

    /// Where that layer's parameters start, or with `depth()`, where they all end.
    [[nodiscard]] std::size_t offset_of(std::size_t layer) const { return offsets_[layer]; }

    void load(std::span<const float> batch) { device_->upload(batch, batch_.get()); }
    [[nodiscard]] const Dials* dials() const { return BatchLayout::dials_in(batch_.get()); }

    /// Of the batch that was loaded, which has at least one sample.
    void forward(std::size_t samples);

    /// Of the last `forward`: a loss for each sample of the capacity, and then a prediction for
    /// each.
    [[nodiscard]] const float* results() const { return results_.get(); }

    [[nodiscard]] Matrix logits(std::size_t samples) const {
        return levels_.back().view(levels_.back().activations, samples);
    }

    /// After `forward`, and from the last layer down. The layer's gradient goes to `finish`, by way
    /// of `gradient`, which is laid out as all the parameters are.
    void backward(std::size_t layer, std::size_t samples, float* gradient, const Finish& finish);

private:
    /// A value for each unit of one level of the network, and for each sample.
    struct Signals {
        std::size_t width;
        std::size_t stride;
        Buffer activations;
        Buffer errors;  ///< d loss / d (the sums before the activation)

        [[nodiscard]] Matrix view(const Buffer& cells, std::size_t samples) const {
            return {cells.get(), width, samples, stride};
        }
        [[nodiscard]] Matrix with_ones(std::size_t samples) const {
            return {activations.get(), width + 1, samples, stride};
        }
    };

    [[nodiscard]] Matrix layer_in(float* all, std::size_t layer) const {
        return {all + offsets_[layer], levels_[layer + 1].width, levels_[layer].width + 1};
    }

    Device* device_;
    BatchLayout layout_;
    Buffer parameters_;
    Buffer batch_;
    Buffer results_;
    std::vector<Signals> levels_;
    std::vector<std::size_t> offsets_{0};
};

}  // namespace berth::workloads
