// What a record holds of a study: to go on with it, or to start another from it.
#pragma once

#include "record/state/run_state.hpp"
#include "runtime/engine/tuning/study_spec.hpp"

namespace berth::runtime {

/// Throws InputError unless the run in `folder` is a study with the same goal, or has no jobs.
void require_same_goal(const record::RunState& run, const std::string& folder,
                       const record::StudyRow& study);

/// The trial's point, or nothing if it lies outside the space.
[[nodiscard]] std::optional<Point> point_of(const record::TrialHistory& trial, const Space& space);

/// The values that the trial was given, to the digit, though the space may have been widened since.
[[nodiscard]] std::vector<std::string> values_of(const record::TrialHistory& trial,
                                                 const Space& space, const Point& point);

/// The evidence of the earlier study's trials that finished or failed inside the new one's space.
[[nodiscard]] std::vector<Evidence> evidence_from(const record::StudyHistory& earlier,
                                                  const StudySpec& study);

}  // namespace berth::runtime
