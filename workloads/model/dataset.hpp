#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace berth::workloads {

/// Labelled images, a byte a pixel.
struct Dataset {
    std::size_t features = 0;
    std::vector<std::uint8_t> pixels;
    std::vector<std::uint8_t> labels;

    [[nodiscard]] std::size_t size() const { return labels.size(); }
    [[nodiscard]] std::size_t classes() const;
};

enum class Split : std::uint8_t { train, test };

/// From MNIST's layout: train-images-idx3-ubyte and train-labels-idx1-ubyte, and the same with
/// t10k for the test split. Each may be gzipped. Throws BadInput.
[[nodiscard]] Dataset read_idx_dataset(const std::filesystem::path& folder, Split split);

/// Noisy copies of ten random patterns of 28 x 28, the same on every machine.
[[nodiscard]] Dataset generate_dataset(std::size_t count, Split split);

}  // namespace berth::workloads
