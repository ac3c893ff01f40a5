#include "workloads/model/dataset.hpp"

#include <algorithm>
#include <span>

#include "workloads/model/random.hpp"

namespace berth::workloads {

std::size_t Dataset::classes() const {
    return std::size_t{std::ranges::max(labels)} + 1;
}

Dataset generate_dataset(std::size_t count, Split split) {
    constexpr std::size_t classes = 10;
    constexpr std::size_t features = std::size_t{28} * 28;
    // The chance that a pixel is lit, in and out of its class's pattern: enough overlap to need
    // learning.
    constexpr double in_pattern = 0.3;
    constexpr double elsewhere = 0.15;

    Random of_patterns(0);
    std::vector<double> chances(classes * features);
    for (double& chance : chances) chance = of_patterns.below(4) == 0 ? in_pattern : elsewhere;

    Random random(split == Split::train ? 1 : 2);
    Dataset dataset{features};
    for (std::size_t sample = 0; sample < count; ++sample) {
        const std::size_t label =
            dataset.labels.emplace_back(static_cast<std::uint8_t>(sample % classes));
        for (const double chance : std::span(chances).subspan(label * features, features)) {
            dataset.pixels.push_back(random.fraction() < chance ? 255 : 0);
        }
    }
    return dataset;
}

}  // namespace berth::workloads
