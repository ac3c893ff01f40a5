// How fast each slot is believed to be. A score is a slot's time for one class of work over the
// median slot's, so 1.25 is 25% slower.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "policies/cluster/cluster.hpp"

namespace berth {

inline constexpr std::string_view compute_class = "compute";
inline constexpr std::string_view memory_class = "memory";
inline constexpr std::string_view mixed_class = "mixed";
inline constexpr std::array probed_classes{compute_class, memory_class, mixed_class};

struct ClassScores {
    std::string name;
    IdVector<SlotId, double> of;
    IdVector<SlotId, double> bins;  ///< PAL's bins, if a profile gave them.
};

using Scores = IdVector<ClassId, ClassScores>;

/// What the probe achieved on one slot.
struct ProbeRates {
    double flops_per_second = 0;
    double bytes_per_second = 0;
};

[[nodiscard]] std::optional<ClassId> find_class(const Scores& scores, std::string_view name);

[[nodiscard]] std::vector<std::string> class_names(const Scores& scores);

/// Every slot scores 1 in each of the probed classes.
[[nodiscard]] Scores equal_scores(const Cluster& cluster);

/// GPUs are compared with GPUs and CPU slots with CPU slots, as no job chooses between the two.
/// A slot whose probe failed gets the worst score of its kind, and one that has no probe gets 1.
[[nodiscard]] Scores scores_from_probes(const Cluster& cluster,
                                        const IdVector<SlotId, std::optional<ProbeRates>>& rates);

/// Adds `mixed`, if it is absent, as each slot's mean over the other classes.
void add_mixed_class(Scores& scores);

}  // namespace berth
