// Finds the steps of a program that does not report any, in the operations that it repeats.
//
// A step ends with each return of one operation, the anchor. That is the rarest one that recurs and
// is not small: identical layers repeat theirs within a step, and a loss is logged only now and
// then.
#pragma once

#include <unordered_map>

#include "workloads/profiler/timeline.hpp"

namespace berth::workloads {

struct FoundStep {
    Nanoseconds length = 0;
    Nanoseconds in_collectives = 0;  ///< Time in which any ran, so never more than `length`.
};

class StepFinder {
public:
    /// In the order in which they end.
    [[nodiscard]] std::optional<FoundStep> add(const Operation& operation);

private:
    struct Anchor {
        std::uint64_t signature = 0;
        std::size_t count = 0;
        Nanoseconds last_end = 0;
        std::uint64_t operations_in_a_step = 0;
        std::uint64_t operations_since = 0;
    };

    [[nodiscard]] bool is_better_anchor(const Operation& operation, std::uint64_t sightings) const;

    std::unordered_map<std::uint64_t, std::uint64_t> sightings_;
    std::uint64_t operations_ = 0;  ///< Since the search for an anchor began.
    Nanoseconds search_ends_ = 0;
    std::optional<Anchor> anchor_;
    Nanoseconds covered_until_ = 0;
    Nanoseconds in_collectives_ = 0;
};

}  // namespace berth::workloads
