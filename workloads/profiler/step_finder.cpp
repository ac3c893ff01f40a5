#include "workloads/profiler/step_finder.hpp"

#include <algorithm>
#include <utility>

namespace berth::workloads {
namespace {

/// Set-up may send the same size twice.
constexpr std::uint64_t sightings_to_recur = 3;

/// After so many, only a larger operation can take the anchor's place, or else something done once
/// an epoch would. If the anchor is not seen for as many, or for several steps' worth, the program
/// has moved on, and the search starts again.
constexpr std::uint64_t operations_to_settle = 2048;
constexpr std::uint64_t steps_to_miss = 4;

/// A step of a large model has thousands, so the search goes on until the first of these.
constexpr std::uint64_t most_operations_searched = 65'536;
constexpr Nanoseconds longest_search = 60'000'000'000;

/// A rarer operation with this many times fewer elements is more likely a metric than a gradient.
constexpr std::size_t small_ratio = 10;

/// An operation with this many times fewer elements than another is tiny beside it.
constexpr std::size_t tiny_ratio = 1000;

}  // namespace

bool StepFinder::is_better_anchor(const Operation& operation, std::uint64_t sightings) const {
    if (sightings < sightings_to_recur) return false;
    if (!anchor_ || operation.count / tiny_ratio > anchor_->count) return true;
    // Those that come once a step differ by one sighting, and must not take turns.
    const std::uint64_t anchors = sightings_.at(anchor_->signature);
    const std::size_t least =
        operations_ <= operations_to_settle ? anchor_->count / small_ratio : anchor_->count;
    return operation.count >= least && 3 * sightings < 2 * anchors;
}

std::optional<FoundStep> StepFinder::add(const Operation& operation) {
    in_collectives_ += operation.end - std::clamp(covered_until_, operation.start, operation.end);
    covered_until_ = std::max(covered_until_, operation.end);

    const bool has_moved_on =
        anchor_ ? ++anchor_->operations_since >
                      std::max(operations_to_settle, steps_to_miss * anchor_->operations_in_a_step)
                : operations_ == operations_to_settle;
    if (has_moved_on) *this = {};
    if (++operations_ == 1) search_ends_ = operation.end + longest_search;
    const bool is_searching =
        operations_ <= most_operations_searched && (!anchor_ || operation.end <= search_ends_);
    if (is_searching && is_better_anchor(operation, ++sightings_[operation.signature])) {
        anchor_ = Anchor{operation.signature, operation.count, operation.end,
                         operations_ / sightings_[operation.signature]};
        in_collectives_ = 0;
        return std::nullopt;
    }
    if (!anchor_ || operation.signature != anchor_->signature ||
        operation.end <= anchor_->last_end) {
        return std::nullopt;
    }
    anchor_->operations_in_a_step = std::exchange(anchor_->operations_since, 0);
    const Nanoseconds length = operation.end - std::exchange(anchor_->last_end, operation.end);
    return FoundStep{length, std::min(length, std::exchange(in_collectives_, 0))};
}

}  // namespace berth::workloads
