#include "launcher/tune/past_study.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "launcher/config/space_table.hpp"
#include "record/secrets/secrets.hpp"
#include "record/storage/read_state.hpp"

namespace berth::launcher {

std::optional<Point> PastTrial::point_in(const Space& space) const {
    std::map<std::string, std::string> given = values;
    for (const Parameter& parameter : space.parameters) {
        const auto value = given.find(parameter.name);
        if (value == given.end()) continue;
        const auto choice = std::ranges::find(parameter.choices, value->second, record::alias_of);
        if (choice != parameter.choices.end()) value->second = *choice;
    }
    return point_of(space, given);
}

PastStudy::PastStudy(const std::filesystem::path& path, const record::StudyRow& study)
    : folder(path), row(study) {
    const record::RunState run = record::read_state(record::RecordReader(path));
    if (!run.study && !run.jobs.empty()) {
        throw InputError(
            fmt::format("{}: is a run of jobs and not a study; name another folder", folder));
    }
    if (!run.study) return;
    row = run.study->row;
    if (row.metric != study.metric || row.maximizes != study.maximizes) {
        throw InputError(fmt::format(
            "{}: is a study to {} {}, so its trials say nothing of this one; name another folder",
            folder, row.maximizes != 0 ? "maximize" : "minimize", row.metric));
    }
    for (const auto& [job, trial] : run.study->trials) {
        trials.push_back({run.jobs[job].row, trial.row, trial.values, trial.curve});
    }
}

std::vector<Evidence> PastStudy::evidence_for(const StudyFile& study) const {
    std::vector<Evidence> evidence;
    for (const PastTrial& trial : trials) {
        const std::optional<Point> point = trial.point_in(study.space);
        if (!point) continue;
        if (trial.row.state == TrialState::failed) evidence.push_back({*point, unlimited});
        if (trial.row.state != TrialState::finished) continue;
        const bool has_cost = row.cost_unit == study.row.cost_unit;
        evidence.push_back(
            {*point, row.loss_of(trial.row.value),
             has_cost ? std::optional(trial.row.cost - trial.row.lost_cost) : std::nullopt});
    }
    return evidence;
}

}  // namespace berth::launcher
