// The element-wise arithmetic, written once. The CPU back end calls each kernel in a loop and the
// CUDA one from a grid of threads, so tests on a CPU cover what a GPU computes.
//
// A kernel is called once for each cell of its `rows` x `columns`. Matrices are column-major, and
// a column is one sample. nvcc reads this file as C++17.
#pragma once

#include <cmath>
#include <cstddef>
#include <variant>

#ifdef __CUDACC__
#define BERTH_ON_ANY_DEVICE __host__ __device__
#else
#define BERTH_ON_ANY_DEVICE
#endif

namespace berth::workloads {

/// Processors slow down a hundredfold on subnormal numbers, which decaying values reach.
BERTH_ON_ANY_DEVICE inline float flushed(float value) {
    return fabsf(value) < 1e-20F ? 0.0F : value;
}

struct Fill {
    float* cells;
    float value;
    std::size_t rows;
    std::size_t columns = 1;

    BERTH_ON_ANY_DEVICE void operator()(std::size_t row, std::size_t /*column*/) const {
        cells[row] = value;
    }
};

/// z = max(z + bias, floor): a ReLU with a floor of 0, and plain bias with one of -infinity.
struct AddBias {
    float* sums;
    const float* bias;
    float floor;
    std::size_t rows;
    std::size_t columns;

    BERTH_ON_ANY_DEVICE void operator()(std::size_t row, std::size_t column) const {
        const float sum = sums[column * rows + row] + bias[row];
        sums[column * rows + row] = sum < floor ? floor : sum;  // NaN stays NaN
    }
};

/// A ReLU passes the gradient back only where it passed the signal on.
struct ReluGradient {
    float* gradient;
    const float* activations;
    std::size_t rows;
    std::size_t columns = 1;

    BERTH_ON_ANY_DEVICE void operator()(std::size_t row, std::size_t /*column*/) const {
        const float passed = gradient[row];
        gradient[row] = activations[row] > 0 ? passed : 0.0F;
    }
};

/// For each sample, with p = softmax(logits): loss = -log p[label], the likeliest class, and
/// d loss / d logits = p - onehot(label), times `weight`.
struct SoftmaxLoss {
    const float* logits;
    const float* labels;
    float* gradient;
    float* losses;
    float* predictions;
    float weight;
    std::size_t classes;
    std::size_t columns;
    std::size_t rows = 1;

    BERTH_ON_ANY_DEVICE void operator()(std::size_t /*row*/, std::size_t column) const {
        const float* const own = logits + column * classes;
        const auto label = static_cast<std::size_t>(labels[column]);
        std::size_t best = 0;
        for (std::size_t i = 1; i < classes; ++i) best = own[i] > own[best] ? i : best;
        float sum = 0;
        for (std::size_t i = 0; i < classes; ++i) sum += expf(own[i] - own[best]);
        for (std::size_t i = 0; i < classes; ++i) {
            const float probability = expf(own[i] - own[best]) / sum;
            gradient[column * classes + i] =
                flushed(weight * (probability - (i == label ? 1.0F : 0.0F)));
        }
        losses[column] = logf(sum) + own[best] - own[label];
        predictions[column] = static_cast<float>(best);
    }
};

/// As PyTorch's SGD: v = momentum x v + gradient;  w = w - rate x v.
struct MomentumStep {
    float* weights;
    float* velocity;
    const float* gradient;
    float rate;
    float momentum;
    std::size_t rows;
    std::size_t columns = 1;

    BERTH_ON_ANY_DEVICE void operator()(std::size_t row, std::size_t /*column*/) const {
        const float speed = flushed(momentum * velocity[row] + gradient[row]);
        velocity[row] = speed;
        weights[row] -= rate * speed;
    }
};

using Kernel = std::variant<Fill, AddBias, ReluGradient, SoftmaxLoss, MomentumStep>;

}  // namespace berth::workloads
