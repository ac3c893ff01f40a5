// A multi-layer perceptron: ReLU between its layers, and softmax with cross-entropy at its end.
#pragma once

#include <cstdint>
#include <vector>

#include "workloads/device/device.hpp"
#include "workloads/model/dataset.hpp"

namespace berth::workloads {

/// Inputs, hidden layers, classes.
using Widths = std::vector<std::size_t>;

/// Each layer's weights (outputs x inputs, column-major) and then its biases, in one array.
[[nodiscard]] std::size_t parameter_count(const Widths& widths);

/// He's uniform weights, and biases of 0.
[[nodiscard]] std::vector<float> initial_parameters(const Widths& widths, std::uint32_t seed);

class Network {
public:
    /// All memory is taken here, for batches of up to `capacity` samples.
    Network(Device& device, const Widths& widths, std::span<const float> parameters,
            std::size_t capacity);

    [[nodiscard]] float* parameters() const { return parameters_.get(); }
    [[nodiscard]] std::size_t capacity() const { return capacity_; }

    /// Requires at least one sample. Each one's loss will count `weight` times in `backward`.
    void forward(const Batch& batch, float weight);

    /// Of the last `forward`, for each sample, in the device's memory.
    [[nodiscard]] Matrix losses() const { return {losses_.get(), 1, samples_}; }
    [[nodiscard]] Matrix predictions() const { return {predictions_.get(), 1, samples_}; }

    /// Writes the last `forward`'s gradient, laid out as the parameters, and after it the sum of
    /// the samples' losses, so that one all-reduce carries both.
    void backward(float* gradient);

private:
    struct Layer {
        std::size_t inputs;
        std::size_t outputs;
        std::size_t offset;  ///< Among the parameters.
        Buffer activations;
        Buffer errors;  ///< d loss / d (its sums before the activation)

        [[nodiscard]] Matrix weights_in(float* all) const {
            return {all + offset, outputs, inputs};
        }
        [[nodiscard]] Matrix biases_in(float* all) const {
            return {all + offset + outputs * inputs, outputs, 1};
        }
    };

    [[nodiscard]] Matrix input_of(std::size_t layer) const;

    Device* device_;
    std::size_t capacity_;
    std::size_t samples_ = 0;
    std::size_t parameter_count_;
    Buffer parameters_;
    Buffer inputs_;
    Buffer labels_;
    Buffer losses_;
    Buffer predictions_;
    Buffer ones_;  ///< Multiplying by these sums over samples.
    std::vector<Layer> layers_;
};

}  // namespace berth::workloads
