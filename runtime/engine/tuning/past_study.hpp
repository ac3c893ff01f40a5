// What a record holds of a study: to go on with it, or to start another from it.
#pragma once

#include "record/state/run_state.hpp"
#include "runtime/engine/tuning/study_spec.hpp"

namespace berth::runtime {

/// Throws InputError unless the run in `folder` is a study with the same goal, or has no jobs.
void require_same_goal(const record::RunState& run, const std::string& folder,
                       const record::StudyRow& study);

/// Nothing if the trial lies outside the space. A secret choice is known by its alias.
[[nodiscard]] std::optional<Point> point_of(const record::TrialHistory& trial, const Space& space);

/// From the earlier study's trials that finished or failed inside the new one's space.
[[nodiscard]] std::vector<Evidence> evidence_from(const record::StudyHistory& earlier,
                                                  const StudySpec& study);

}  // namespace berth::runtime
