#include "workloads/model/network.hpp"

#include <array>
#include <cmath>
#include <numeric>

#include <gtest/gtest.h>

#include "workloads/client/errors.hpp"
#include "workloads/model/checkpoint.hpp"
#include "workloads/model/random.hpp"

namespace berth::workloads {
namespace {

/// The plain reference, in double precision: the batch's mean loss.
double reference_loss(const Widths& widths, const std::vector<double>& parameters,
                      const Dataset& batch) {
    double total = 0;
    for (std::size_t sample = 0; sample < batch.labels.size(); ++sample) {
        const auto input = std::span(batch.pixels).subspan(sample * widths[0], widths[0]);
        std::vector<double> signal(input.begin(), input.end());
        for (double& pixel : signal) pixel /= 255;
        const double* layer = parameters.data();
        for (std::size_t i = 1; i < widths.size(); layer += (widths[i - 1] + 1) * widths[i], ++i) {
            std::vector<double> sums(widths[i]);
            for (std::size_t out = 0; out < widths[i]; ++out) {
                sums[out] = layer[widths[i - 1] * widths[i] + out];
                for (std::size_t in = 0; in < widths[i - 1]; ++in) {
                    sums[out] += layer[in * widths[i] + out] * signal[in];
                }
                if (i + 1 < widths.size()) sums[out] = std::max(sums[out], 0.0);
            }
            signal = sums;
        }
        double exponentials = 0;
        for (const double logit : signal) exponentials += std::exp(logit);
        total += std::log(exponentials) - signal[batch.labels[sample]];
    }
    return total / static_cast<double>(batch.labels.size());
}

void expect_gradient_matches_finite_differences(const Widths& widths, std::uint32_t seed) {
    constexpr std::size_t samples = 7;
    Random random(seed);
    Dataset batch{widths.front(), std::vector<std::uint8_t>(samples * widths.front()),
                  std::vector<std::uint8_t>(samples)};
    std::vector<float> parameters(parameter_count(widths));
    for (auto& pixel : batch.pixels) pixel = static_cast<std::uint8_t>(random.below(256));
    for (auto& label : batch.labels) label = static_cast<std::uint8_t>(random.below(widths.back()));
    for (float& parameter : parameters) parameter = static_cast<float>(2 * random.fraction() - 1);
    const auto device = open_device({}, Precision::fp32);
    Network network(*device, widths, parameters, samples + 3);
    Feeder feeder(*device, network.layout());
    const Buffer buffer = device->allocate(parameters.size());

    feeder.gather(batch, std::to_array<std::size_t>({0, 1, 2, 3, 4, 5, 6}));
    network.load(feeder.with({.sample_weight = 1.0F / samples}));
    network.forward(samples);
    for (std::size_t layer = network.depth(); layer-- > 0;) {
        network.backward(layer, samples, buffer.get(), Keep{});
    }

    const std::vector<float> gradient = device->copy_of(buffer.get(), parameters.size());
    const std::vector<float> losses = device->copy_of(network.results(), samples);
    std::vector<double> nudged(parameters.begin(), parameters.end());
    EXPECT_NEAR(std::accumulate(losses.begin(), losses.end(), 0.0) / samples,
                reference_loss(widths, nudged, batch), 1e-5);
    for (std::size_t i = 0; i < nudged.size(); ++i) {
        constexpr double step = 1e-6;
        nudged[i] += step;
        const double above = reference_loss(widths, nudged, batch);
        nudged[i] -= 2 * step;
        const double below = reference_loss(widths, nudged, batch);
        nudged[i] = parameters[i];
        EXPECT_NEAR(gradient[i], (above - below) / (2 * step), 1e-5)
            << "parameter " << i << ", seed " << seed;
    }
}

TEST(Network, ItsGradientMatchesFiniteDifferences) {
    for (std::uint32_t seed = 0; seed < 5; ++seed) {
        expect_gradient_matches_finite_differences({5, 3}, seed);
        expect_gradient_matches_finite_differences({6, 9, 4, 3}, seed);
    }
}

TEST(SoftmaxLoss, StaysFiniteForHugeLogits) {
    const std::array logits{1000.0F, -1000.0F};
    const std::uint8_t label = 1;
    const Dials dials;
    std::array<float, 2> gradient{};
    float loss = 0;
    float prediction = -1;

    SoftmaxLoss{logits.data(), &label, &dials, gradient.data(), &loss, &prediction, 2, 2, 1}(0, 0);

    EXPECT_EQ(loss, 2000);
    EXPECT_EQ(prediction, 0);
    EXPECT_EQ(gradient, (std::array{1.0F, -1.0F}));
}

TEST(Descend, IsPyTorchsRule) {
    float weight = 1;
    float velocity = 2;
    const Dials dials{.rate = 0.1F};

    Descend{&weight, &velocity, &dials, 0.5F}(nullptr, 0, 3);

    EXPECT_FLOAT_EQ(velocity, 4);
    EXPECT_FLOAT_EQ(weight, 0.6F);
}

TEST(Checkpoint, ComesBackWholeOrIsRefused) {
    const Checkpoint saved{{2, 1}, 17, 32, 5, 0.75, {1, 2, 3}, {4, 5, 6}};
    const std::string bytes = saved.encode();

    EXPECT_EQ(Checkpoint::decode(bytes, "c").encode(), bytes);
    EXPECT_EQ(Checkpoint::decode(bytes, "c").velocity, saved.velocity);
    for (std::size_t at = 0; at < bytes.size(); ++at) {
        std::string damaged = bytes;
        damaged[at] = static_cast<char>(~damaged[at]);
        EXPECT_THROW(std::ignore = Checkpoint::decode(damaged, "c"), BadInput) << "byte " << at;
        EXPECT_THROW(std::ignore = Checkpoint::decode(bytes.substr(0, at), "c"), BadInput)
            << at << " bytes";
    }
}

}  // namespace
}  // namespace berth::workloads
