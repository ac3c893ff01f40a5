#include "runtime/engine/session.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "analysis/pricing/leg_site.hpp"
#include "base/environment.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/token.hpp"
#include "policies/scheduling/time_limit.hpp"
#include "record/folder/folder_access.hpp"
#include "record/rows/slot_row.hpp"
#include "record/storage/run_watch.hpp"
#include "runtime/engine/carbon_holds.hpp"
#include "runtime/engine/control_requests.hpp"
#include "runtime/engine/dispatch_loop.hpp"
#include "runtime/engine/earlier_legs.hpp"
#include "runtime/workers/require_shared.hpp"

namespace berth::runtime {
namespace {

/// How far ahead rates are worked out, for budgets and holds.
constexpr Seconds longest_leg = seconds_per_year;

[[noreturn]] void refuse_to_resume(const record::RunFolder& folder, record::RunKind its_command) {
    constexpr std::array nouns{"a run of jobs", "a study", "a service"};
    throw InputError(fmt::format("{}: holds {}; go on with it by berth {}, or give another --out",
                                 folder.root.string(), nouns.at(index_of(its_command)),
                                 name_of(its_command)));
}

/// What the jobs with device = "cpu" would want of nodes that have GPUs.
std::vector<CpuJobs> cpu_jobs_in(const JobTable& jobs, const std::optional<KeepOpen>& keep_open) {
    constexpr std::size_t any_number = 1'000'000;
    std::vector<CpuJobs> wanted;
    if (keep_open) wanted.push_back({.cores_per_rank = keep_open->spare_cores});
    for (const JobKind& kind : jobs.kinds()) {
        const JobTemplate& job = *kind.job_template;
        if (job.needs.device != "cpu") continue;
        wanted.push_back({kind.is_open ? any_number : kind.members.size(),
                          job.needs.request.demand.slots,
                          static_cast<std::size_t>(job.cores_per_rank.value_or(1))});
    }
    return wanted;
}

Outcome outcome_of(const JobTable& jobs) {
    Outcome outcome = Outcome::succeeded;
    for (const JobId id : jobs.ids()) {
        const JobState state = jobs[id].state;
        if (is_left_to_run(state)) return Outcome::stopped_early;
        if (jobs[id].is_given() && state != JobState::succeeded) outcome = Outcome::failed;
    }
    return outcome;
}

}  // namespace

Session::Session(RunSpec spec, Workers& workers, Now now, Observer& observer)
    : spec_(std::move(spec)),
      now_(std::move(now)),
      observer_(&observer),
      privacy_(check_folder()),
      past_(read_past()),
      site_(analysis::site_for_leg(spec_.site_from_file, spec_.site_from_options, past_,
                                   spec_.folder)),
      pricing_(price_leg()),
      jobs_(add_jobs()),
      allocation_(await_workers(workers)),
      fitter_(classes_of(spec_.scoring, cluster()), allocation_.cluster(),
              [this](const std::string& text) { allocation_.warn(text); }),
      controller_(spec_.make_controller ? spec_.make_controller(context()) : nullptr) {
    for (Notice& notice : settle_earlier_jobs(jobs_, past_, spec_.resume)) {
        notify(std::move(notice));
    }
    if (privacy_) privacy_->secure_earlier_legs(past_, jobs_);
    require_gpus_again(jobs_, past_, cluster());
    jobs_.fit(fitter_);
    // A resumed run may have its snapshots already, and has no new folder to leave behind.
    if (const auto wanting = wanting_snapshots(jobs_); !wanting.empty() && past_.legs.empty()) {
        await(std::async(std::launch::async, [&] { check_snapshots(wanting); }));
    }
}

void Session::freeze_code(CodeLog& code) {
    const std::vector<SharedTemplate> wanting = wanting_snapshots(jobs_);
    if (wanting.empty()) return;
    if (privacy_) privacy_->secure();
    const Snapshots snapshots = await(code.freeze(wanting, spec_.resume.reruns_changed));
    code.adopt(snapshots);
    const auto is_kept = [&](const SharedTemplate& job) {
        return snapshots.at(snapshot_key(*job)).is_from_earlier_leg;
    };
    if (std::ranges::any_of(wanting, is_kept)) {
        notify(
            {"jobs with snapshot run their code as it was when they were first queued; "
             "--rerun-changed takes a new copy"});
    }
}

std::optional<FolderPrivacy> Session::check_folder() const {
    if (!spec_.resume.resumes || !spec_.folder.holds_a_run()) spec_.folder.require_unused();
    record::require_trusted(spec_.folder);
    if (spec_.is_dry_run) return std::nullopt;
    return FolderPrivacy(spec_.folder, spec_.withheld, spec_.jobs, spec_.open_templates);
}

record::RunState Session::read_past() {
    record::RunState past;
    if (!spec_.resume.resumes || !spec_.folder.holds_a_run()) return past;
    if (spec_.is_dry_run) {
        past = record::RunWatch(spec_.folder).state();
    } else {
        log_.emplace(spec_.folder, &past);
        for (const std::string& text : log_->recorder().take_warnings()) warn(text);
    }
    if (!past.legs.empty() && past.command != spec_.command) {
        refuse_to_resume(spec_.folder, past.command);
    }
    spec_.history.add_speeds_of(past);
    return past;
}

analysis::Pricing Session::price_leg() const {
    const Time now = now_();
    analysis::Pricing pricing(site_, {now, now + longest_leg});
    for (const std::string& text : analysis::changed_settings(site_, past_)) warn(text);
    for (const std::string& text : pricing.warnings) warn(text);
    if (const auto gap = pricing.describe_gap({now, now + 1})) warn(*gap);
    return pricing;
}

JobTable Session::add_jobs() {
    JobTable jobs(past_);
    for (JobSpec& job : std::exchange(spec_.jobs, {})) {
        jobs.add(with_earlier_name(std::move(job), jobs));
    }
    for (const SharedTemplate& open : spec_.open_templates) jobs.open(open);
    if (spec_.submissions == nullptr || (spec_.keep_open && spec_.keep_open->appends)) return jobs;
    for (const std::string& text :
         add_earlier_submissions(jobs, *spec_.submissions, past_, spec_.folder)) {
        warn(text);
    }
    return jobs;
}

Allocation Session::await_workers(Workers& workers) {
    Allocation allocation(
        workers, now_, [this](const std::string& text) { warn(text); }, spec_.slots_per_node,
        cpu_jobs_in(jobs_, spec_.keep_open));
    Cluster& cluster = allocation.cluster();
    if (const auto* profile = std::get_if<Profile>(&spec_.scoring)) {
        adopt_layout(match_profile(*profile, cluster), cluster);
    }
    if (spec_.apply_topology) spec_.apply_topology(cluster);
    // Readers take a leg with no pool for one that is still starting.
    if (spec_.keep_open) {
        std::ignore = cluster.find_or_add(cluster.pool_of(cluster.has_gpus() ? "gpu" : "cpu", 0));
    }
    return allocation;
}

ControllerContext Session::context() {
    return {
        jobs_,
        fitter_,
        cluster(),
        pricing_,
        past_,
        spec_.folder,
        policy_from(0),
        now_(),
        spec_.is_dry_run,
        spec_.searches,
        [this](Notice notice) { notify(std::move(notice)); },
        [this](const std::function<void()>& work) { await(std::async(std::launch::async, work)); }};
}

/// With the time limit in it, on a clock that starts at `zero`.
Policy Session::policy_from(Time zero) const {
    Policy policy = spec_.policy;
    policy.history = spec_.history.samples_for(jobs_.kind_names());
    policy.past_speeds = spec_.history.speeds_for(jobs_.kind_names());
    if (const auto limit = spec_.time_limit) fit_into_time(policy, now_() - zero, *limit - zero);
    return policy;
}

ScoredSlots Session::score() {
    const Time start = now_();
    ScoredSlots scored = score_slots(spec_.scoring, allocation_);
    for (std::string& line : describe_scores(scored, cluster(), now_() - start)) {
        notify({std::move(line)});
    }
    return scored;
}

std::vector<JobRequest> Session::first_requests(const SpeedModel& model) {
    const Time now = now_();
    std::vector<JobRequest> requests = jobs_.take_requests(spec_.history, now);
    for (Notice& notice :
         hold_for_clean_hours(requests, jobs_, model, policy_from(now), pricing_, now)) {
        notify(std::move(notice));
    }
    return requests;
}

std::optional<DryRunInput> Session::dry_run() {
    for (const std::string& text : spent_budgets(spec_.budget, past_)) warn(text);
    past_ = {};
    ScoredSlots scored = score();
    allocation_.shut_down();
    if (allocation_.stop_request()) return std::nullopt;
    const SpeedModel model{cluster(), scored.scores, Interconnect(cluster(), scored.link_costs)};
    return DryRunInput{model, std::move(scored.sources), first_requests(model),
                       policy_from(now_())};
}

bool Session::has_nothing_to_do() const {
    const record::RunRow* last_leg = past_.last_leg();
    return !controller_ && !spec_.keep_open && last_leg != nullptr &&
           last_leg->state == record::LegState::finished &&
           outcome_of(jobs_) != Outcome::stopped_early;
}

LegResult Session::run() {
    if (log_ && has_nothing_to_do()) {
        allocation_.shut_down();
        log_->recorder().finish();
        return {outcome_of(jobs_)};
    }
    BudgetGuard budget(spec_.budget, context());
    require_shared(spec_.folder, allocation_.workers());
    RunLog& log = log_ ? *log_ : log_.emplace(spec_.folder);
    CodeLog code(log, jobs_, {canonical(spec_.folder.root)}, past_,
                 [this](Notice notice) { notify(std::move(notice)); });
    freeze_code(code);

    std::vector<Controller*> controllers{&budget};
    if (controller_) controllers.push_back(controller_.get());
    record::RunRow leg = open_leg(log, controllers);
    LegResult result = dispatch(log, code, leg, std::move(controllers));

    leg.state = record::LegState::finished;
    leg.end = now_();
    log.add(result.outcome == Outcome::stopped_early ? stopped_early(leg, result.stop, leg.end)
                                                     : leg);
    log.recorder().finish();
    for (const std::string& text : log.recorder().take_warnings()) warn(text);
    return result;
}

record::RunRow Session::open_leg(RunLog& log, std::span<Controller* const> controllers) {
    observer_->on_open(past_, cluster());
    log.watch([observer = observer_](const record::Row& row) { observer->on_row(row); });
    for (Controller* controller : controllers) {
        log.watch([controller](const record::Row& row) { controller->on_row(row); });
    }

    const record::RunRow leg{.start = now_(),
                             .job_file = spec_.job_file,
                             .host = host_name(),
                             .berth_version = BERTH_VERSION,
                             .placement = std::string(name_of(spec_.policy.placement)),
                             .order = std::string(name_of(spec_.policy.order)),
                             .leg = id_at<LegId>(past_.legs.size()),
                             .time_limit = spec_.time_limit.value_or(unknown),
                             .mark = new_token(),
                             .command = spec_.command};
    log.add(leg);
    for (const record::Row& row : analysis::site_rows(site_, leg, past_.site)) log.amend(row);
    for (Controller* controller : controllers) {
        for (record::Row& row : controller->opening_rows()) log.add(std::move(row));
    }
    for (const SlotId slot : cluster().slots.ids()) log.add(record::slot_row(cluster(), slot));
    for (const record::JobRow& row : rows_of_jobs_taken_out(jobs_, past_)) log.amend(row);
    log.recorder().flush();
    return leg;
}

LegResult Session::dispatch(RunLog& log, CodeLog& code, const record::RunRow& leg,
                            std::vector<Controller*> controllers) {
    const record::RunFolder folder{canonical(spec_.folder.root)};
    end_earlier_legs(allocation_, past_, folder,
                     [this](Notice notice) { notify(std::move(notice)); });
    const auto superseded = superseded_attempts(jobs_, past_);
    const auto earlier_metrics = std::exchange(past_, {}).metric_names;

    allocation_.start_meters([&log](std::vector<record::Row> rows) {
        for (record::Row& row : rows) log.add(std::move(row));
        log.recorder().flush();
    });
    const ScoredSlots scored = score();
    for (record::Row& row : rows_of(scored, now_())) log.add(std::move(row));
    const SpeedModel model{cluster(), scored.scores, Interconnect(cluster(), scored.link_costs)};
    std::vector<JobRequest> requests = first_requests(model);

    // A new run's folder was not there at the first check, and another user may have made it since.
    if (privacy_) privacy_->secure();
    const Policy policy = policy_from(0);
    ControlRequests control_requests(
        {folder, jobs_, fitter_, allocation_.workers(), code, spec_.submissions, policy.ends_at},
        spec_.keep_open);
    controllers.insert(controllers.begin(), &control_requests);

    Dispatcher dispatcher(allocation_, log, code, jobs_, model, policy,
                          {folder, leg.mark, policy.ends_at}, earlier_metrics);
    dispatcher.submit(std::move(requests));
    // Only once the record has the jobs as queued, or a kill would leave a success with no results.
    if (log.recorder().flush()) move_aside(superseded, folder);
    log.recorder().start_publishing();

    DispatchLoop loop({allocation_, dispatcher, log, jobs_, fitter_, spec_.history, controllers,
                       *observer_, leg});
    loop.run();
    allocation_.shut_down();
    code.finish(allocation_.may_be_killed() ||
                dispatcher.stop_reason().reason == record::StopReason::time_limit);
    const Conclude conclusion = loop.conclude().value_or(Conclude{outcome_of(jobs_)});
    const bool has_reason = dispatcher.stop_reason().reason != record::StopReason::none;
    return {conclusion.outcome, conclusion.ran_out_of_time && !has_reason
                                    ? time_limit_stop()
                                    : dispatcher.stop_reason()};
}

}  // namespace berth::runtime
