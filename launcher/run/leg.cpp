#include "launcher/run/leg.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "base/token.hpp"
#include "launcher/run/carbon_holds.hpp"
#include "launcher/run/steering.hpp"
#include "launcher/run/time_limit.hpp"
#include "launcher/terminal/console.hpp"
#include "launcher/terminal/live_view.hpp"
#include "launcher/terminal/plan.hpp"
#include "launcher/terminal/progress.hpp"
#include "record/rows/slot_row.hpp"
#include "runtime/devices/hardware.hpp"
#include "runtime/process/saver.hpp"

namespace berth::launcher {
namespace {

constexpr double slow_score = 1.25;

/// While a kill may come at any moment, the leg's closing rows are renewed this often.
constexpr Seconds closing_period = 1;

runtime::ScoredSlots score_and_tell(const Work& work, runtime::WorkerPool& workers) {
    const Time start = workers.now();
    runtime::ScoredSlots scored = runtime::score_slots(work.scoring(), workers);
    const bool was_cached = std::ranges::count(scored.sources, record::ScoreSource::cache) > 0;
    if (!was_cached && std::ranges::count(scored.sources, record::ScoreSource::probe) == 0)
        return scored;
    std::string ranges;
    for (const auto& [name, of, bins] : scored.scores) {
        ranges += fmt::format("{} {} {:.2f}-{:.2f}", ranges.empty() ? "" : ",", name,
                              std::ranges::min(of), std::ranges::max(of));
    }
    print_status(
        fmt::format("berth: {}; scores:{}\n",
                    was_cached ? "the slots were probed in the last day"
                               : "probed the slots in " + analysis::duration(workers.now() - start),
                    ranges));
    for (const SlotId slot : scored.sources.ids()) {
        const ClassScores& worst = *std::ranges::max_element(
            scored.scores, {}, [&](const ClassScores& of_class) { return of_class.of[slot]; });
        if (worst.of[slot] >= slow_score && scored.sources[slot] != record::ScoreSource::assumed) {
            print_status(fmt::format("berth: slow slot {}, with a {} score of {:.2f}\n",
                                     workers.cluster().label(slot), worst.name, worst.of[slot]));
        }
    }
    return scored;
}

void record_scores(const runtime::ScoredSlots& scored, Time now, runtime::RunLog& recorder) {
    for (const auto& [name, of, bins] : scored.scores) {
        for (const SlotId slot : of.ids()) {
            recorder.add(record::ScoreRow{slot, name, of[slot], scored.sources[slot], now});
        }
    }
    for (const auto& [level, cost] : scored.link_costs) {
        recorder.add(record::LinkRow{static_cast<std::int32_t>(level), cost});
    }
}

record::RunRow begin_record(const Leg& leg, runtime::RunLog& recorder) {
    const RunOptions& options = leg.options;
    const record::RunRow run{
        .start = leg.workers.now(),
        .job_file = options.command
                        ? ""
                        : valid_utf8(absolute(options.job_file).lexically_normal().string()),
        .host = host_name(),
        .berth_version = BERTH_VERSION,
        .placement = std::string(name_of(options.policy.placement)),
        .order = std::string(name_of(options.policy.order)),
        .time_limit = options.time_limit.value_or(unknown),
        .mark = new_token()};
    recorder.add(run);
    for (const record::SiteRow& setting : leg.work.site().rows()) recorder.add(setting);
    const Cluster& cluster = leg.workers.cluster();
    for (const SlotId slot : cluster.slots.ids()) recorder.add(record::slot_row(cluster, slot));
    recorder.flush();
    return run;
}

record::RunRow stopped_early(record::RunRow run, std::string_view reason, Time now) {
    run.state = record::LegState::interrupted;
    run.note = valid_utf8(fmt::format("It stopped because {}.", reason));
    run.end = now;
    return run;
}

void skip_jobs_taken_out(const runtime::JobList& jobs, const record::RunState& past,
                         runtime::RunLog& recorder) {
    for (const record::JobHistory& job : past.jobs) {
        record::JobRow row = job.row;
        if (row.state != JobState::queued && row.state != JobState::interrupted) continue;

        const auto named = jobs.by_name.find(row.name);
        if (!job.is_replica && named != jobs.by_name.end() &&
            jobs.jobs[*named->second.begin()].name == row.name) {
            continue;
        }
        row.state = job.is_replica ? JobState::cancelled : JobState::skipped;
        row.note = job.is_replica ? "it ended with its leg, and the service makes new replicas"
                                  : "it is no longer in the job file";
        recorder.amend(row);
    }
}

/// The last leg's ranks may have outlived it, and be saving what this one is to start from.
void await_savers(runtime::WorkerPool& workers, const record::RunState& past,
                  const record::RunFolder& folder) {
    bool has_told = false;
    for (const record::JobHistory& job : past.jobs) {
        if (!job.last_attempt || job.last_attempt->state != JobState::interrupted) continue;
        const int attempt = job.last_attempt->attempt;
        for (std::size_t rank = 0; std::cmp_less(rank, job.row.ranks); ++rank) {
            runtime::SaverWatch saver(folder.log_stem(job.row.folder, attempt, rank));
            while (saver.is_saving() && !workers.stop_request()) {
                if (!std::exchange(has_told, true)) {
                    print_status("berth: waiting for the last leg's jobs to use their grace\n");
                }
                std::ignore = workers.listen(never);
            }
        }
    }
}

void end_leftovers(runtime::WorkerPool& workers, const record::RunState& past,
                   const record::RunFolder& folder) {
    std::vector<std::string> marks;
    for (const record::RunRow& earlier : past.legs) marks.push_back(earlier.mark);
    if (const std::size_t count = workers.end_leftovers(marks, folder.root); count > 0) {
        print_status(fmt::format("berth: ended {} {} that the run had left behind\n", count,
                                 count == 1 ? "process" : "processes"));
    }
}

/// With the time limit in it, on a clock that starts at `zero`.
Policy policy_of(const Leg& leg, Time zero) {
    Policy policy = leg.work.policy();
    if (const auto limit = leg.options.time_limit) {
        fit_into_time(policy, leg.workers.now() - zero, *limit - zero);
    }
    return policy;
}

void plan_holds_for(Leg& leg, const SpeedModel& model) {
    const Time now = leg.workers.now();
    for (JobRequest& request : leg.requests) request.deadline -= now - leg.work.prepared_at();
    hold_for_clean_hours(leg.requests, leg.work.file().list, model, policy_of(leg, now),
                         leg.pricing, now);
}

}  // namespace

ExitStatus status_of(const IdVector<JobId, JobState>& states) {
    const auto any_is = [&](JobState state) { return std::ranges::count(states, state) > 0; };
    if (any_is(JobState::queued) || any_is(JobState::interrupted)) return ExitStatus::stopped_early;
    return std::ranges::count(states, JobState::succeeded) == std::ssize(states)
               ? ExitStatus::done
               : ExitStatus::failed;
}

ExitStatus dry_run_leg(Leg& leg) {
    runtime::WorkerPool& workers = leg.workers;
    const runtime::ScoredSlots scored = score_and_tell(leg.work, workers);
    workers.shut_down();
    if (workers.stop_request()) return ExitStatus::stopped_early;

    const SpeedModel model{workers.cluster(), scored.scores,
                           Interconnect(workers.cluster(), scored.link_costs)};
    plan_holds_for(leg, model);
    const runtime::JobList& list = leg.work.file().list;
    const Plan plan{model, scored.sources, policy_of(leg, workers.now()),
                    [&](JobId id) { return list.jobs[id].name; },
                    [&](JobId id) { return list.jobs[id].command_text(); }};
    (leg.options.format == Format::json ? print_plan_as_json : print_plan_as_text)(
        plan, std::move(leg.requests));
    return ExitStatus::done;
}

ExitStatus run_leg(Leg& leg, runtime::RunLog& recorder, record::RunState past, Purse purse) {
    runtime::WorkerPool& workers = leg.workers;
    const runtime::JobList& jobs = leg.work.file().list;
    const record::RunFolder folder{canonical(leg.options.out)};
    recorder.watch([&](const record::Row& row) { purse.add(row); });
    OwnView view(recorder, past, leg.options.out);
    if (leg.client != nullptr) leg.client->open(recorder);
    record::RunRow run = begin_record(leg, recorder);
    skip_jobs_taken_out(jobs, past, recorder);
    await_savers(workers, past, folder);
    end_leftovers(workers, past, folder);
    past = {};
    workers.start_meters(recorder);

    const runtime::ScoredSlots scored = score_and_tell(leg.work, workers);
    record_scores(scored, workers.now(), recorder);
    const SpeedModel model{workers.cluster(), scored.scores,
                           Interconnect(workers.cluster(), scored.link_costs)};
    plan_holds_for(leg, model);

    const Policy policy = policy_of(leg, 0);
    Progress progress(workers.cluster(), leg.options.out, view.is_shown());
    std::optional<runtime::Dispatcher> running;
    runtime::Dispatcher& dispatcher =
        running.emplace(workers, recorder, progress, leg.client, model, policy, jobs,
                        runtime::RunSetting{folder, run.mark, policy.ends_at});
    {
        Steering steering(leg.work, workers, recorder, dispatcher, folder);
        steering.submit(std::move(leg.requests));
        if (leg.client != nullptr) leg.client->begin(dispatcher, steering);
        recorder.start_publishing();
        Time closed_at = -never;
        dispatcher.run([&] {
            if (workers.may_be_killed() && workers.now() >= closed_at + closing_period) {
                dispatcher.record_as_interrupted();
                recorder.add_provisional(
                    stopped_early(run, dispatcher.stop_reason(), workers.now()));
                if (std::exchange(closed_at, workers.now()) == -never) recorder.publish_soon();
            }
            steering.attend();
            for (const std::string& warning : recorder.take_warnings()) print_warning(warning);
            const auto reason = purse.reason_to_stop(workers.now());
            if (reason && !dispatcher.is_stopping()) dispatcher.stop(*reason);
            if (dispatcher.is_stopping() && !workers.may_be_killed() && run.note.empty()) {
                run.note =
                    valid_utf8(fmt::format("It stops because {}.", dispatcher.stop_reason()));
                recorder.add(run);
            }
            view.tick(workers.now());
        });
    }
    view.close();
    const IdVector<JobId, JobState> states = dispatcher.states();
    const std::string reason = dispatcher.stop_reason();
    running.reset();  // the last snapshot can use its memory

    workers.shut_down();
    const ExitStatus status =
        leg.client != nullptr ? leg.client->conclude(states) : status_of(states);
    run.state = record::LegState::finished;
    run.note = "";
    run.end = workers.now();
    recorder.add(status == ExitStatus::stopped_early ? stopped_early(run, reason, run.end) : run);
    recorder.finish();
    return status;
}

}  // namespace berth::launcher
