#include "launcher/tune/past_study.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/costs/run_summary.hpp"
#include "launcher/config/space_table.hpp"
#include "record/secrets/secrets.hpp"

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
    const record::RecordReader record(path);
    IdVector<JobId, PastTrial> read;
    record.for_each<record::JobRow>([&](record::JobRow job) { read.add({job, {job.job}}); });
    const std::vector<record::StudyRow> studies = record.all<record::StudyRow>();
    if (studies.empty() && !read.empty()) {
        throw InputError(
            fmt::format("{}: is a run of jobs and not a study; name another folder", folder));
    }
    if (!studies.empty()) row = studies.front();
    if (row.metric != study.metric || row.maximizes != study.maximizes) {
        throw InputError(fmt::format(
            "{}: is a study to {} {}, so its trials say nothing of this one; name another folder",
            folder, row.maximizes != 0 ? "maximize" : "minimize", row.metric));
    }
    record.for_each<record::TrialRow>([&](const record::TrialRow& trial) {
        analysis::referred_to(record, read, trial.job).row = trial;
    });
    record.for_each<record::CurveRow>([&](const record::CurveRow& reading) {
        analysis::referred_to(record, read, reading.job).curve.push_back(reading);
    });
    record.for_each<record::ParameterRow>([&](const record::ParameterRow& parameter) {
        analysis::referred_to(record, read, parameter.job).values[parameter.name] = parameter.value;
    });
    trials.assign(read.begin(), read.end());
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
