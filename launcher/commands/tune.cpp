#include "analysis/report/study_report.hpp"
#include "launcher/commands/as_coordinator.hpp"
#include "launcher/run/lead.hpp"
#include "launcher/tune/tuner.hpp"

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

}  // namespace

ExitStatus tune_command(const Arguments& arguments) {
    const CommandLine line(tune_syntax(), arguments);
    if (line.operands().size() != 1) line.reject("name one study file");
    RunOptions options = run_options_in(line, line.operands().front(), std::nullopt);
    // Paused trials are cancelled jobs too, so it is the study that knows which to retry.
    const TuneOptions tuning{line.choice<SearchMethod>("method").value_or(SearchMethod{}),
                             options.policy.seed, line.every_text("warm-start"),
                             std::exchange(options.retries_failed, false)};
    const auto coordinate = [&](runtime::WorkerPool& workers) {
        const StudyFile file = read_study_file(options.job_file);
        if (file.rules.loss_per_cost && tuning.method == SearchMethod::random &&
            !file.has_a_limit) {
            throw InputError(
                "random search has no model by which a price could stop it; give the study a "
                "budget or a number of trials");
        }
        Tuner tuner(file, tuning);
        const ExitStatus status = lead(options, file.jobs, workers, &tuner);
        show_report(options, status, analysis::study_as_json);
        return status;
    };
    return as_coordinator(coordinate, options.heartbeat_timeout);
}

}  // namespace berth::launcher
