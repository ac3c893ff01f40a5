#include "runtime/engine/tuning/past_study.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "record/secrets/secrets.hpp"
#include "runtime/engine/tuning/trial_values.hpp"

namespace berth::runtime {
namespace {

/// The record has only an alias of a choice that is a secret.
std::map<std::string, std::string> unmasked_values(const record::TrialHistory& trial,
                                                   const Space& space) {
    std::map<std::string, std::string> given = trial.values;
    for (const Parameter& parameter : space.parameters) {
        const auto value = given.find(parameter.name);
        if (value == given.end()) continue;
        const auto choice = std::ranges::find(parameter.choices, value->second, record::alias_of);
        if (choice != parameter.choices.end()) value->second = *choice;
    }
    return given;
}

}  // namespace

void require_same_goal(const record::RunState& run, const std::string& folder,
                       const record::StudyRow& study) {
    if (!run.study) {
        if (run.jobs.empty()) return;
        throw InputError(
            fmt::format("{}: is a run of jobs and not a study; name another folder", folder));
    }
    const record::StudyRow& row = run.study->row;
    if (row.metric == study.metric && row.maximizes == study.maximizes) return;
    throw InputError(fmt::format(
        "{}: is a study to {} {}, so its trials say nothing of this one; name another folder",
        folder, row.maximizes != 0 ? "maximize" : "minimize", row.metric));
}

std::optional<Point> point_of(const record::TrialHistory& trial, const Space& space) {
    return point_of(space, unmasked_values(trial, space));
}

std::vector<std::string> values_of(const record::TrialHistory& trial, const Space& space,
                                   const Point& point) {
    const std::map<std::string, std::string> given = unmasked_values(trial, space);
    std::vector<std::string> values = values_at(space, point);
    for (std::size_t i = 0; i < values.size(); ++i) {
        const auto value = given.find(space.parameters[i].name);
        if (value != given.end() && value_in(space.parameters[i], value->second)) {
            values[i] = value->second;
        }
    }
    return values;
}

std::vector<Evidence> evidence_from(const record::StudyHistory& earlier, const StudySpec& study) {
    const bool has_cost = earlier.row.cost_unit == study.row.cost_unit;
    std::vector<Evidence> evidence;
    for (const auto& [job, trial] : earlier.trials) {
        const std::optional<Point> point = point_of(trial, study.space);
        if (!point) continue;
        if (trial.row.state == TrialState::failed) evidence.push_back({*point, unlimited});
        if (trial.row.state != TrialState::finished) continue;
        evidence.push_back(
            {*point, earlier.row.loss_of(trial.row.value),
             has_cost ? std::optional(trial.row.cost - trial.row.lost_cost) : std::nullopt});
    }
    return evidence;
}

}  // namespace berth::runtime
