// The element-wise arithmetic, written once. The CPU back end calls each kernel in a loop and the
// CUDA one from a grid of threads, so tests on a CPU cover what a GPU computes.
//
// A kernel is called once for each cell of its `rows` x `columns`. Matrices are column-major, and
// a column is one sample. nvcc reads this file as C++17.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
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

/// What changes from step to step. It lies in the device's memory, so that recorded work can be
/// replayed as it is.
struct Dials {
    float rate = 0;
    float sample_weight = 1;
    float must_stop = 0;
};

// A finish says what becomes of each sum of a matrix product. `at` is its place among the
// product's cells, and the finish's own arrays are laid out like those.

struct Keep {
    BERTH_ON_ANY_DEVICE void operator()(float* cells, std::size_t at, float sum) const {
        cells[at] = sum;
    }
};

struct Rectify {
    BERTH_ON_ANY_DEVICE void operator()(float* cells, std::size_t at, float sum) const {
        cells[at] = sum < 0 ? 0.0F : sum;  // NaN stays NaN
    }
};

/// A ReLU passes the gradient back only where it passed the signal on.
struct Gate {
    const float* activations;

    BERTH_ON_ANY_DEVICE void operator()(float* cells, std::size_t at, float sum) const {
        cells[at] = activations[at] > 0 ? sum : 0.0F;
    }
};

/// As PyTorch's SGD: v = momentum x v + gradient;  w = w - rate x v. The gradient is not kept.
struct Descend {
    float* weights;
    float* velocity;
    const Dials* dials;
    float momentum;

    BERTH_ON_ANY_DEVICE void operator()(float* /*cells*/, std::size_t at, float gradient) const {
        const float speed = flushed(momentum * velocity[at] + gradient);
        velocity[at] = speed;
        weights[at] -= dials->rate * speed;
    }
};

using Finish = std::variant<Keep, Rectify, Gate, Descend>;

/// Finishes sums that are already stored.
template <typename AnyFinish>
struct Finishing {
    AnyFinish finish;
    float* cells;
    std::size_t rows;
    std::size_t columns = 1;
    std::size_t stride = 0;

    BERTH_ON_ANY_DEVICE void operator()(std::size_t row, std::size_t column) const {
        finish(cells, column * stride + row, cells[column * stride + row]);
    }
};

struct Fill {
    float* cells;
    float value;
    std::size_t rows;
    std::size_t columns = 1;

    BERTH_ON_ANY_DEVICE void operator()(std::size_t row, std::size_t /*column*/) const {
        cells[row] = value;
    }
};

/// Values from -1 to 1 with no pattern in their bits. A GPU multiplies equal numbers with less
/// power, and so at a higher clock, than it does real ones.
struct Scramble {
    float* cells;
    std::size_t rows;
    std::size_t columns = 1;

    BERTH_ON_ANY_DEVICE void operator()(std::size_t row, std::size_t /*column*/) const {
        std::uint32_t bits = static_cast<std::uint32_t>(row) * 0x9E3779B1U;
        bits = (bits ^ (bits >> 15U)) * 0x85EBCA6BU;
        cells[row] = static_cast<float>(static_cast<std::int32_t>(bits)) * 0x1p-31F;
    }
};

/// Pixels travel as bytes, and become inputs from 0 to 1.
struct Unpack {
    const std::uint8_t* pixels;
    float* inputs;
    std::size_t rows;
    std::size_t columns;
    std::size_t stride;

    BERTH_ON_ANY_DEVICE void operator()(std::size_t row, std::size_t column) const {
        inputs[column * stride + row] =
            static_cast<float>(pixels[column * rows + row]) * (1.0F / 255);
    }
};

/// For each sample, with p = softmax(logits): loss = -log p[label], the likeliest class, and
/// d loss / d logits = p - onehot(label), times the sample's weight.
struct SoftmaxLoss {
    const float* logits;
    const std::uint8_t* labels;
    const Dials* dials;
    float* gradient;
    float* losses;
    float* predictions;
    std::size_t classes;
    std::size_t stride;
    std::size_t rows;  ///< Samples.
    std::size_t columns = 1;

    BERTH_ON_ANY_DEVICE void operator()(std::size_t sample, std::size_t /*column*/) const {
        const float* const own = logits + sample * stride;
        float* const errors = gradient + sample * stride;
        const std::size_t label = labels[sample];
        std::size_t best = 0;
        for (std::size_t i = 1; i < classes; ++i) best = own[i] > own[best] ? i : best;
        float sum = 0;
        for (std::size_t i = 0; i < classes; ++i) {
            errors[i] = expf(own[i] - own[best]);
            sum += errors[i];
        }
        for (std::size_t i = 0; i < classes; ++i) {
            errors[i] =
                flushed(dials->sample_weight * (errors[i] / sum - (i == label ? 1.0F : 0.0F)));
        }
        losses[sample] = logf(sum) + own[best] - own[label];
        predictions[sample] = static_cast<float>(best);
    }
};

/// What ranks tell each other beside the gradient: first whether to stop, and then partial sums of
/// the losses, as many as suit a GPU's threads.
struct Tally {
    static constexpr std::size_t size = 32;

    const float* losses;
    std::size_t samples;
    const Dials* dials;
    float* tally;
    std::size_t rows = size;
    std::size_t columns = 1;

    BERTH_ON_ANY_DEVICE void operator()(std::size_t row, std::size_t /*column*/) const {
        if (row == 0) {
            tally[0] = dials->must_stop;
            return;
        }
        float sum = 0;
        for (std::size_t i = row - 1; i < samples; i += size - 1) sum += losses[i];
        tally[row] = sum;
    }
};

using Kernel = std::variant<Fill, Scramble, Unpack, SoftmaxLoss, Tally, Finishing<Rectify>,
                            Finishing<Gate>, Finishing<Descend>>;

}  // namespace berth::workloads
