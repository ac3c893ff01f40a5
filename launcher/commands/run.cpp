#include <algorithm>

#include <fmt/format.h>

#include "launcher/commands/as_coordinator.hpp"
#include "launcher/commands/run_options.hpp"
#include "launcher/input/history.hpp"
#include "launcher/input/job_fit.hpp"
#include "launcher/input/profile_file.hpp"
#include "launcher/input/topology_file.hpp"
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

constexpr double slow_score = 1.25;

/// Input that has been checked, against the hardware too.
struct Work {
    JobFile file;
    Scoring scoring;
    Policy policy;
    std::vector<JobRequest> requests;
};

Scoring read_scoring(const RunOptions& options) {
    if (!options.profile) return ProbeAll{options.may_use_cache};
    if (*options.profile == "none") return AssumeEqual{};
    return read_profile(*options.profile);
}

Work prepare(const RunOptions& options, Crew& crew) {
    Work work{read_job_file(options.job_file), read_scoring(options), options.policy};
    const History history(options.history);
    RunFolder{options.out}.require_unused();
    crew.muster(options.slots_per_node);
    Cluster& cluster = crew.cluster();
    if (const auto* profile = std::get_if<Profile>(&work.scoring)) {
        adopt_layout(match_profile(*profile, cluster), cluster);
    }
    if (options.topology) TopologyFile(*options.topology).apply_to(cluster);
    work.requests = JobFitter(classes_of(work.scoring, cluster), cluster).fit(work.file);
    require_workloads(work.file, work.requests, cluster);
    history.fill_estimates(work.file, work.requests);
    work.policy.history = history.samples_for(work.file.kind_names());
    print_status(fmt::format("berth: {} for {} on {}\n", counted(work.requests.size(), "job"),
                             describe_devices(cluster), counted(cluster.nodes.size(), "node")));
    return work;
}

ScoredSlots score_and_tell(const Work& work, Crew& crew) {
    const Time start = crew.now();
    ScoredSlots scored = score_slots(work.scoring, crew);
    const bool was_cached = std::ranges::count(scored.sources, ScoreSource::cache) > 0;
    if (!was_cached && std::ranges::count(scored.sources, ScoreSource::probe) == 0) return scored;
    std::string ranges;
    for (const auto& [name, of, bins] : scored.scores) {
        ranges += fmt::format("{} {} {:.2f}-{:.2f}", ranges.empty() ? "" : ",", name,
                              std::ranges::min(of), std::ranges::max(of));
    }
    print_status(fmt::format("berth: {}; scores:{}\n",
                             was_cached ? "the slots were probed in the last day"
                                        : "probed the slots in " + duration(crew.now() - start),
                             ranges));
    for (const SlotId slot : scored.sources.ids()) {
        const ClassScores& worst = *std::ranges::max_element(
            scored.scores, {}, [&](const ClassScores& of_class) { return of_class.of[slot]; });
        if (worst.of[slot] >= slow_score && scored.sources[slot] != ScoreSource::assumed) {
            print_status(fmt::format("berth: slow slot {}, with a {} score of {:.2f}\n",
                                     crew.cluster().label(slot), worst.name, worst.of[slot]));
        }
    }
    return scored;
}

ExitStatus show_plan(const RunOptions& options, const Work& work, Crew& crew) {
    const ScoredSlots scored = score_and_tell(work, crew);
    crew.dismiss();
    if (crew.stop_request()) return ExitStatus::stopped_early;
    const SpeedModel model{crew.cluster(), scored.scores, Links(crew.cluster(), scored.link_costs)};
    const Plan plan{model, scored.sources, work.file.list,
                    rehearse(model, work.requests, work.policy)};
    print_result(options.format == Format::json ? plan_as_json(plan) : plan_as_text(plan));
    return ExitStatus::done;
}

ExitStatus status_of(const IdVector<JobId, JobState>& states) {
    const auto any_is = [&](JobState state) { return std::ranges::count(states, state) > 0; };
    if (any_is(JobState::queued) || any_is(JobState::interrupted)) return ExitStatus::stopped_early;
    return any_is(JobState::failed) || any_is(JobState::skipped) ? ExitStatus::failed
                                                                 : ExitStatus::done;
}

void record_slots(const Cluster& cluster, Recorder& recorder) {
    for (const SlotId slot : cluster.slots.ids()) recorder.add(slot_row(cluster, slot));
    for (const PoolId pool : cluster.pools.ids()) {
        for (const SlotId slot : cluster.slots.ids()) {
            if (cluster.pools[pool][slot]) recorder.add(PoolRow{pool, slot});
        }
    }
}

void record_scores(const ScoredSlots& scored, Time now, Recorder& recorder) {
    for (const auto& [name, of, bins] : scored.scores) {
        for (const SlotId slot : of.ids()) {
            recorder.add(ScoreRow{slot, name, of[slot], scored.sources[slot], now});
        }
    }
    for (const auto& [level, cost] : scored.link_costs) {
        recorder.add(LinkRow{static_cast<std::int32_t>(level), cost});
    }
}

ExitStatus run_jobs(const RunOptions& options, Work work, Crew& crew) {
    const Cluster& cluster = crew.cluster();
    Recorder recorder(RunFolder{options.out});
    RunRow run{.start = crew.now(),
               .job_file = valid_utf8(absolute(options.job_file).lexically_normal().string()),
               .host = host_name(),
               .berth_version = BERTH_VERSION,
               .placement = std::string(name_of(work.policy.placement)),
               .order = std::string(name_of(work.policy.order))};
    recorder.add(run);
    for (const SiteRow& setting : work.file.site.rows()) recorder.add(setting);
    record_slots(cluster, recorder);
    crew.start_meters(recorder);

    const ScoredSlots scored = score_and_tell(work, crew);
    record_scores(scored, crew.now(), recorder);
    const SpeedModel model{cluster, scored.scores, Links(cluster, scored.link_costs)};
    Progress progress(cluster, work.requests.size(), options.out);
    Dispatcher dispatcher(crew, recorder, progress, model, std::move(work.policy), work.file.list,
                          std::move(work.requests), RunFolder{canonical(options.out)});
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

}  // namespace

ExitStatus run_command(const Arguments& arguments) {
    const RunOptions options = parse_run_options(arguments);
    return as_coordinator([&](Crew& crew) {
        Work work = prepare(options, crew);
        if (options.is_dry_run) return show_plan(options, work, crew);
        const ExitStatus status = run_jobs(options, std::move(work), crew);
        show_report(options);
        return status;
    });
}

}  // namespace berth
