#include <fmt/format.h>

#include "analysis/report/study_report.hpp"
#include "base/text.hpp"
#include "launcher/commands/as_coordinator.hpp"
#include "launcher/commands/run_leg.hpp"
#include "launcher/config/study_file.hpp"
#include "record/storage/read_state.hpp"
#include "runtime/engine/tuning/past_study.hpp"
#include "runtime/engine/tuning/tuner.hpp"

namespace berth::launcher {
namespace {

Syntax tune_syntax() {
    return {
        "tune", "FILE",
        "Searches a study file's [space] for the best configuration, at the least cost. Its trials "
        "are\n"
        "jobs like any other, so it starts as berth run does, and takes the same options.",
        with_run_options({{"method", "M", "gittins (the default), logeipc or random"},
                          {"warm-start", "DIR",
                           "an earlier study, to learn from its trials; may be given many times"}}),
        "mpirun berth tune study.toml --out study1"};
}

void learn_from(const std::string& folder, runtime::StudySpec& study) {
    const record::RunState run = record::read_state(record::RecordReader(folder));
    runtime::require_same_goal(run, folder, study.row);
    const std::vector<Evidence> evidence =
        run.study ? runtime::evidence_from(*run.study, study) : std::vector<Evidence>{};
    print_status(fmt::format("berth: learning from {} of the {} of {}\n", evidence.size(),
                             counted(run.jobs.size(), "trial"), folder));
    study.inherited.insert(study.inherited.end(), evidence.begin(), evidence.end());
}

}  // namespace

ExitStatus tune_command(const Arguments& arguments) {
    const CommandLine line(tune_syntax(), arguments);
    if (line.operands().size() != 1) line.reject("name one study file");
    RunOptions options = run_options_in(line, line.operands().front(), std::nullopt);
    const SearchMethod method = line.choice<SearchMethod>("method").value_or(SearchMethod{});
    // Paused trials are cancelled jobs too, so it is the study that knows which to retry.
    const bool retries_failed = std::exchange(options.resume.retries_failed, false);
    const auto coordinate = [&](runtime::Workers& workers, const runtime::Now& now) {
        StudyFile file = read_study_file(options.job_file);
        runtime::StudySpec& study = file.study;
        if (study.rules.loss_per_cost && method == SearchMethod::random && !file.has_a_limit) {
            throw InputError(
                "random search has no model by which a price could stop it; give the study a "
                "budget or a number of trials");
        }
        study.method = method;
        study.seed = options.policy.seed;
        study.retries_failed = retries_failed;
        for (const std::string& folder : line.every_text("warm-start")) learn_from(folder, study);
        const auto make_tuner = [&](const runtime::ControllerContext& context) {
            return std::make_unique<runtime::Tuner>(std::move(study), context);
        };
        return run_leg(
            {record::RunKind::tune, std::move(file.jobs), make_tuner, analysis::study_as_json},
            options, workers, now);
    };
    return as_coordinator(coordinate, options.heartbeat_timeout);
}

}  // namespace berth::launcher
