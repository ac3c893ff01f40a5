// Requests as they come: how large they are, and when.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "policies/core/random.hpp"
#include "policies/core/time.hpp"

namespace berth {

/// How many items requests carry.
class SizeMix {
public:
    struct Share {
        std::size_t items = 0;
        double probability = 0;
    };

    /// The weights may be in any order, repeat a size, and have any sum above 0.
    explicit SizeMix(std::vector<Share> weights);

    /// The shares, by rising size.
    [[nodiscard]] const std::vector<Share>& shares() const { return shares_; }
    [[nodiscard]] std::size_t draw(Random& random) const;

    /// The same mix in at most about 32 classes of equal weight, each at its mean size.
    [[nodiscard]] SizeMix coarse() const;

    [[nodiscard]] double mean_of(const auto& value_of_items) const {
        double sum = 0;
        for (const auto& [items, probability] : shares_) {
            sum += probability * static_cast<double>(value_of_items(items));
        }
        return sum;
    }
    [[nodiscard]] double mean() const { return mean_of(std::identity{}); }

private:
    std::vector<Share> shares_;
    std::vector<double> cumulative_;
};

enum class ArrivalModel : std::uint8_t {
    poisson,
    smooth,  ///< Gaps are Poisson numbers of milliseconds, as in Ribbon and Kairos.
};
constexpr auto names_of(ArrivalModel /*tag*/) {
    return std::to_array<std::string_view>({"poisson", "smooth"});
}

struct Arrival {
    Time time = 0;
    std::size_t items = 1;
};

/// One seed gives the same sizes at any rate, and under `poisson` the same times but for their
/// scale.
[[nodiscard]] std::vector<Arrival> generate_arrivals(const SizeMix& sizes, ArrivalModel model,
                                                     double rate, std::size_t count,
                                                     std::uint64_t seed);

/// The test of MLPerf's LoadGen: a service that only just met the target would have had more misses
/// 99 times in 100.
[[nodiscard]] bool passes_with_confidence(std::int64_t requests, std::int64_t misses,
                                          double on_time_target);

/// The mix of the arrivals' sizes. Requires at least one arrival.
[[nodiscard]] SizeMix sizes_of(std::span<const Arrival> arrivals);

}  // namespace berth
