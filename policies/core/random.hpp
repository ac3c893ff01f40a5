#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <numbers>
#include <random>

namespace berth {

/// Seeded random numbers. The standard fixes its engines' output but not its distributions', so
/// these are written out: a seed should mean the same run with any compiler.
class Random {
public:
    explicit Random(std::uint64_t seed) : engine_(seed) {}

    [[nodiscard]] std::size_t below(std::size_t limit) { return engine_() % limit; }

    /// A uniform number strictly between 0 and 1.
    [[nodiscard]] double fraction() {
        return (static_cast<double>(engine_() >> 12U) + 0.5) * 0x1p-52;
    }

    [[nodiscard]] double exponential(double mean) { return -mean * std::log(fraction()); }

    [[nodiscard]] double normal() {
        const double radius = std::sqrt(exponential(2));
        return radius * std::cos(2 * std::numbers::pi * fraction());
    }

    /// A factor whose logarithm is normal, with a mean of 0.
    [[nodiscard]] double log_normal(double deviation) { return std::exp(deviation * normal()); }

private:
    std::mt19937_64 engine_;
};

}  // namespace berth
