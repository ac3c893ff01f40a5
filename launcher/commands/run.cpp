#include <algorithm>

#include <fmt/format.h>

#include "launcher/commands/run_options.hpp"
#include "launcher/input/job_fit.hpp"
#include "launcher/input/profile_file.hpp"
#include "launcher/output/console.hpp"
#include "launcher/output/plan.hpp"
#include "launcher/output/progress.hpp"
#include "launcher/output/words.hpp"
#include "launcher/report/json_report.hpp"
#include "launcher/report/text_report.hpp"
#include "runtime/base/text.hpp"
#include "runtime/coordinator/describe.hpp"
#include "runtime/coordinator/scoring.hpp"
#include "runtime/devices/hardware.hpp"
#include "runtime/jobs/shell_command.hpp"

namespace berth {
namespace {

constexpr std::size_t most_jobs_in_closing_report = 50;

/// Input that has been checked, against the hardware too.
struct Work {
    JobFile file;
    Scoring scoring;
    std::vector<JobRequest> requests;
};

Scoring read_scoring(const std::optional<std::string>& profile) {
    if (!profile) return ProbeAll{};
    if (*profile == "none") return AssumeEqual{};
    return read_profile(*profile);
}

Work prepare(const RunOptions& options, Crew& crew) {
    Work work{read_job_file(options.job_file), read_scoring(options.profile)};
    RunFolder{options.out}.require_unused();
    crew.muster(options.slots_per_node);
    Cluster& cluster = crew.cluster();
    work.requests = fit_jobs(work.file, classes_of(work.scoring, cluster), cluster);
    print_status(fmt::format("berth: {} for {} on {}\n", counted(work.requests.size(), "job"),
                             describe_devices(cluster), counted(cluster.nodes.size(), "node")));
    return work;
}

ScoredSlots score_and_tell(const Work& work, Crew& crew) {
    const Time start = crew.now();
    ScoredSlots scored = score_slots(work.scoring, crew);
    if (std::ranges::count(scored.sources, ScoreSource::probe) == 0) return scored;
    std::string ranges;
    for (const auto& [name, of] : scored.scores) {
        ranges += fmt::format("{} {} {:.2f}-{:.2f}", ranges.empty() ? "" : ",", name,
                              std::ranges::min(of), std::ranges::max(of));
    }
    print_status(fmt::format("berth: probed the slots in {}; scores:{}\n",
                             duration(crew.now() - start), ranges));
    return scored;
}

ExitStatus show_plan(const RunOptions& options, const Work& work, Crew& crew) {
    const ScoredSlots scored = score_and_tell(work, crew);
    crew.dismiss();
    if (crew.stop_request()) return ExitStatus::stopped_early;
    const SpeedModel model{crew.cluster(), scored.scores, options.locality_penalty};
    const Plan plan{model, scored.sources, work.file.list, work.requests,
                    rehearse(model, work.requests)};
    print_result(options.format == Format::json ? plan_as_json(plan) : plan_as_text(plan));
    return ExitStatus::done;
}

ExitStatus status_of(const IdVector<JobId, JobState>& states) {
    const auto any_is = [&](JobState state) { return std::ranges::count(states, state) > 0; };
    if (any_is(JobState::queued) || any_is(JobState::interrupted)) return ExitStatus::stopped_early;
    return any_is(JobState::failed) || any_is(JobState::skipped) ? ExitStatus::failed
                                                                 : ExitStatus::done;
}

ExitStatus run_jobs(const RunOptions& options, Work work, Crew& crew) {
    const Cluster& cluster = crew.cluster();
    Recorder recorder(RunFolder{options.out});
    RunRow run{.start = crew.now(),
               .job_file = valid_utf8(absolute(options.job_file).lexically_normal().string()),
               .host = host_name(),
               .berth_version = BERTH_VERSION,
               .locality_penalty = options.locality_penalty};
    recorder.add(run);
    for (const SiteRow& setting : work.file.site.rows()) recorder.add(setting);
    for (const SlotId slot : cluster.slots.ids()) recorder.add(slot_row(cluster, slot));
    crew.start_meters(recorder);

    const ScoredSlots scored = score_and_tell(work, crew);
    for (const auto& [name, of] : scored.scores) {
        for (const SlotId slot : of.ids()) {
            recorder.add(ScoreRow{slot, name, of[slot], scored.sources[slot], crew.now()});
        }
    }
    const SpeedModel model{cluster, scored.scores, options.locality_penalty};
    Progress progress(cluster, work.requests.size(), options.out);
    Dispatcher dispatcher(crew, recorder, progress, model, work.file.list, std::move(work.requests),
                          RunFolder{canonical(options.out)});
    recorder.start_publishing();
    const ExitStatus status = status_of(dispatcher.run());

    crew.dismiss();
    run.state = status == ExitStatus::stopped_early ? RunState::interrupted : RunState::finished;
    run.end = crew.now();
    recorder.add(run);
    recorder.finish();
    return status;
}

void show_report(const RunOptions& options) {
    const RunFolder folder{options.out};
    const std::array bills{make_bill(summarise(RecordReader(folder.root)), {})};
    if (options.format == Format::json) {
        print_result(report_as_json(bills));
        return;
    }
    print_result(
        fmt::format("\n{}\nRecord (HDF5): {}\nLogs:          {}\nThis report:   berth report {}\n",
                    report_as_text(bills, most_jobs_in_closing_report), folder.record().string(),
                    folder.logs().string(), shell_quote(folder.root.string())));
}

ExitStatus coordinate(const RunOptions& options, Crew& crew) {
    try {
        Work work = prepare(options, crew);
        return options.is_dry_run ? show_plan(options, work, crew)
                                  : run_jobs(options, std::move(work), crew);
    } catch (const InputError&) {
        // Nothing has started, and workers that are let go leave without a word.
        crew.dismiss();
        throw;
    }
}

}  // namespace

ExitStatus run_command(const Arguments& arguments) {
    const RunOptions options = parse_run_options(arguments);
    Station station;
    if (!station.is_coordinator()) {
        station.work_until_dismissed();
        return ExitStatus::done;
    }
    Crew crew(station, print_warning);
    const ExitStatus status = coordinate(options, crew);
    if (!options.is_dry_run) show_report(options);
    return status;
}

}  // namespace berth
