// The eight matrix products of a training step of 784-512-256-10 at a batch of 256, with nothing
// else: the floor under that step. It reports as many steps as its argument says.
#include <array>
#include <cstdlib>

#include "workloads/device/device.hpp"

int main(int argc, char** argv) {
    using namespace berth::workloads;
    constexpr std::array<std::size_t, 4> widths{784, 512, 256, 10};
    constexpr std::size_t batch = 256;
    constexpr std::size_t margin = 16;  // as in training, so that columns share no cache set

    const auto device = open_device({}, Precision::fp32);
    std::vector<Buffer> buffers;
    const auto matrix = [&](std::size_t rows, std::size_t columns) {
        const std::size_t stride = rows + margin;
        return Matrix{buffers.emplace_back(device->filled(stride * columns, 0.5F)).get(), rows,
                      columns, stride};
    };
    std::vector<std::array<Matrix, 3>> products;
    for (std::size_t layer = 0; layer + 1 < widths.size(); ++layer) {
        const std::size_t in = widths.at(layer);
        const std::size_t out = widths.at(layer + 1);
        const Matrix signal = matrix(in, batch);
        const Matrix weights = matrix(out, in);
        const Matrix errors = matrix(out, batch);
        products.push_back({weights, signal, matrix(out, batch)});
        products.push_back({errors, signal.transposed(), matrix(out, in)});
        if (layer > 0) products.push_back({weights.transposed(), errors, matrix(in, batch)});
    }

    Reporter reporter;
    for (std::size_t step = 0; argc == 2 && step < std::strtoul(argv[1], nullptr, 10); ++step) {
        const Stopwatch stopwatch;
        for (const auto& [left, right, product] : products) {
            device->multiply(left, right, product, Keep{});
        }
        reporter.step({step, stopwatch.seconds()});
    }
}
