#pragma once

#include <cstdint>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

namespace berth::workloads {

/// The standard fixes its engines' output but not its distributions', and a seed should mean the
/// same training with any compiler.
class Random {
public:
    explicit Random(std::uint32_t seed, std::uint32_t stream = 0)
        : engine_((std::uint64_t{stream} << 32U) | seed) {}

    /// From 0 up to, but not including, 1.
    [[nodiscard]] double fraction() { return static_cast<double>(engine_() >> 11U) * 0x1p-53; }

    [[nodiscard]] std::size_t below(std::size_t limit) { return engine_() % limit; }

    /// Fills `order` with the numbers below its size.
    void permute(std::vector<std::size_t>& order) {
        std::iota(order.begin(), order.end(), 0);
        for (std::size_t left = order.size(); left > 1; --left) {
            std::swap(order[left - 1], order[below(left)]);
        }
    }

private:
    std::mt19937_64 engine_;
};

}  // namespace berth::workloads
