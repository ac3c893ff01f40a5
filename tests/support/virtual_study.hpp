// A study on fake workers, in virtual time.
#pragma once

#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "record/storage/run_watch.hpp"
#include "runtime/engine/tuning/tuner.hpp"
#include "tests/support/virtual_run.hpp"

namespace berth::testing {

inline Behaviour::Report loss_at(Seconds after, double loss, double epoch = 1) {
    return {after, {.metrics = {{"epoch", epoch}, {"loss", loss}}}};
}

/// The report and the exit arrive together, as those of a real script mostly do.
inline Behaviour giving(double loss, Seconds after) {
    return {.runs_for = after, .reports = {loss_at(after, loss)}};
}

inline const Behaviour endless{.runs_for = hour};

inline int number_of(const FakeTask& task) {
    return std::stoi(task.job.substr(task.job.rfind('-') + 1));
}

/// A random search over one parameter. Unless a test says otherwise, trial n gives n after 10 s.
class VirtualStudy : public VirtualRun {
public:
    explicit VirtualStudy(const std::vector<int>& slots_per_node = {2})
        : VirtualRun(slots_per_node) {
        spec.command = record::RunKind::tune;
        spec.make_controller = [this](const runtime::ControllerContext& context) {
            return std::make_unique<runtime::Tuner>(study, context);
        };
        study.job_file_for = [](const runtime::JobSpec& trial) {
            return trial.command_text() + " " + trial.values.front();
        };
        program = [](const FakeTask& task) { return giving(number_of(task), 10); };
        describe_trial({});
    }

    void describe_trial(const Amend& amend) {
        study.trial = template_of("trial", [&](runtime::JobTemplate& job) {
            job.parameters = {"x"};
            job.needs.request.retries = 1;
            if (amend) amend(job);
        });
        study.rules.can_pause = study.trial->needs.request.checkpoints;
        spec.open_templates = {study.trial};
    }

    void let_trials_checkpoint(bool checkpoints = true) {
        describe_trial(
            [=](runtime::JobTemplate& job) { job.needs.request.checkpoints = checkpoints; });
    }

    [[nodiscard]] record::StudyHistory history() const {
        return record::RunWatch(folder).state().study.value_or(record::StudyHistory{});
    }
    [[nodiscard]] record::TrialRow trial(std::size_t number) const {
        return history().trials.at(id_at<JobId>(number)).row;
    }
    [[nodiscard]] std::vector<TrialState> states() const {
        std::vector<TrialState> found;
        const auto study_now = history();
        found.reserve(study_now.trials.size());
        for (const auto& [job, each] : study_now.trials) found.push_back(each.row.state);
        return found;
    }
    [[nodiscard]] double spent() const {
        double sum = 0;
        for (const auto study_now = history(); const auto& [job, each] : study_now.trials) {
            sum += each.row.cost;
        }
        return sum;
    }
    [[nodiscard]] std::string best_job() const {
        std::ifstream file(folder.best_job());
        return {std::istreambuf_iterator<char>(file), {}};
    }

    runtime::StudySpec study{.space = {{{.name = "x"}}},
                             .rules = {.early_stopping = EarlyStopping::none},
                             .row = {.name = "trial", .metric = "loss", .cost_unit = "seconds"},
                             .method = SearchMethod::random};
};

}  // namespace berth::testing
