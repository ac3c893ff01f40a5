#include "workloads/profiler/step_finder.hpp"

#include <algorithm>
#include <utility>

namespace berth::workloads {
namespace {

/// Set-up may send the same size twice.
constexpr std::uint64_t sightings_to_recur = 3;

/// The anchor is settled after so many, or else something done once an epoch would take its place.
/// If it is then not seen for as many, the program has moved on, and the search starts again.
constexpr std::uint64_t operations_to_settle = 2048;

/// An operation with this many times fewer elements than another is tiny beside it.
constexpr std::size_t tiny_ratio = 1000;

}  // namespace

bool StepFinder::is_better_anchor(const Operation& operation, std::uint64_t sightings) const {
    if (sightings < sightings_to_recur) return false;
    if (!anchor_ || operation.count / tiny_ratio > anchor_->count) return true;
    // Those that come once a step differ by one sighting, and must not take turns.
    const std::uint64_t anchors = sightings_.at(anchor_->signature);
    return operation.count >= anchor_->count / tiny_ratio && 3 * sightings < 2 * anchors;
}

std::optional<FoundStep> StepFinder::add(const Operation& operation) {
    in_collectives_ += operation.end - std::clamp(covered_until_, operation.start, operation.end);
    covered_until_ = std::max(covered_until_, operation.end);

    const bool has_moved_on = anchor_ ? ++anchor_->operations_since > operations_to_settle
                                      : operations_ == operations_to_settle;
    if (has_moved_on) *this = {};
    const bool is_searching = ++operations_ <= operations_to_settle;
    if (is_searching && is_better_anchor(operation, ++sightings_[operation.signature])) {
        anchor_ = Anchor{operation.signature, operation.count, operation.end};
        in_collectives_ = 0;
        return std::nullopt;
    }
    if (!anchor_ || operation.signature != anchor_->signature ||
        operation.end <= anchor_->last_end) {
        return std::nullopt;
    }
    anchor_->operations_since = 0;
    const Nanoseconds length = operation.end - std::exchange(anchor_->last_end, operation.end);
    return FoundStep{length, std::min(length, std::exchange(in_collectives_, 0))};
}

}  // namespace berth::workloads
