#include "launcher/tune/tuner.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/text/csv.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "launcher/config/space_table.hpp"
#include "launcher/config/toml_file.hpp"
#include "launcher/run/leg.hpp"
#include "launcher/terminal/console.hpp"
#include "launcher/tune/past_study.hpp"
#include "policies/core/named.hpp"
#include "policies/placement/packed.hpp"
#include "record/folder/folder_access.hpp"
#include "runtime/jobs/job_secrets.hpp"

namespace berth::launcher {
namespace {

constexpr Seconds settling_period = 0.05;

/// The most of running trials' costs that a kill can lose.
constexpr Seconds recording_period = 2;

JobId job_of(TrialId trial) {
    return id_at<JobId>(index_of(trial));
}

TrialId trial_of(JobId job) {
    return id_at<TrialId>(index_of(job));
}

/// None for a job that has not ended.
std::optional<TrialState> state_after(JobState job, TrialState if_cancelled) {
    if (job == JobState::succeeded) return TrialState::finished;
    if (job == JobState::failed) return TrialState::failed;
    return job == JobState::cancelled ? std::optional(if_cancelled) : std::nullopt;
}

std::vector<Evidence> inherit(const StudyFile& file, const std::vector<std::string>& folders) {
    std::vector<Evidence> all;
    for (const std::string& folder : folders) {
        const PastStudy past(folder, file.row);
        const std::vector<Evidence> evidence = past.evidence_for(file);
        print_status(fmt::format("berth: learning from {} of the {} of {}\n", evidence.size(),
                                 counted(past.trials.size(), "trial"), folder));
        all.insert(all.end(), evidence.begin(), evidence.end());
    }
    return all;
}

std::size_t room_for(const Demand& demand, const Cluster& cluster) {
    FreeSlots free(cluster);
    std::size_t count = 0;
    for (; const std::optional<Slots> slots = pack(free, demand); ++count) free.take(*slots);
    return count;
}

/// Another try would end the same way.
bool is_the_configurations_fault(const record::AttemptRow& attempt) {
    const std::string words = lower_case(attempt.log_tail);
    return std::ranges::any_of(
        split("out of memory|memoryerror|bad_alloc|diverged", "|"),
        [&](std::string_view sign) { return words.find(sign) != std::string::npos; });
}

}  // namespace

Tuner::Tuner(StudyFile file, TuneOptions options)
    : file_(std::move(file)),
      options_(std::move(options)),
      study_(file_.rules, inherit(file_, options_.warm_starts)),
      searcher_(file_.space, options_.method, options_.seed) {
    file_.row.method = name_of(options_.method);
}

void Tuner::recall(const record::RunFolder& folder, Work& work) {
    const PastStudy past(folder.root, file_.row);
    const std::string remedy = fmt::format("use another --out, with --warm-start {}", past.folder);
    if (past.row.name != file_.row.name || past.row.cost_unit != file_.row.cost_unit) {
        throw InputError(
            fmt::format("{}: its study has another name or cost; {}", past.folder, remedy));
    }
    for (const PastTrial& trial : past.trials) {
        const auto& [job, row, values, curve] = trial;
        const std::optional<Point> point = trial.point_in(file_.space);
        if (!point) {
            throw InputError(fmt::format("{}: {} lies outside the study's new [space]; {}",
                                         past.folder, job.name, remedy));
        }
        const TrialId id = study_.start(*point);
        std::ignore = work.add_member(values_at(file_.space, *point));
        study_.charge(id, row.lost_cost);
        study_.write_off(id);
        study_.charge(id, row.cost - row.lost_cost);
        for (const record::CurveRow& reading : curve) {
            study_.note(id, {reading.progress, past.row.loss_of(reading.value)});
        }
        // A running trial's curve may be ahead of its row.
        if (!std::isnan(row.value) && row.progress >= study_.trials()[id].curve.progress()) {
            study_.note(id, {row.progress, past.row.loss_of(row.value)});
        }
        // The kill may have come between the job's end and the trial's, or its revival.
        const TrialState state =
            row.state == TrialState::running
                ? state_after(job.state, file_.rules.halted_state()).value_or(row.state)
                : row.state;
        study_.enter(id, state);
        const bool came_to_nothing = state == TrialState::failed || state == TrialState::silent ||
                                     state == TrialState::cancelled;
        if (options_.retries_failed && came_to_nothing) study_.retry(id);
    }
    study_.forget_faults();
    searcher_ = Searcher(file_.space, options_.method, options_.seed + (past.trials.size() << 32U));
}

void Tuner::prepare(Leg& leg) {
    const Cluster& cluster = leg.workers.cluster();
    leg_ = &leg;
    costs_.emplace(file_.row.cost_unit, study_, cluster, leg.pricing, leg.workers.now());
    capacity_ = std::min(room_for(leg.work.member_request().demand, cluster),
                         file_.most_at_once.value_or(SIZE_MAX));
    print_status(fmt::format("berth: tuning {} to {} {}, {} at a time\n",
                             counted(file_.space.size(), "parameter"),
                             file_.row.maximizes != 0 ? "maximize" : "minimize", file_.row.metric,
                             counted(capacity_, "trial")));
    while (leg.options.is_dry_run && study_.count(TrialState::running) < capacity_) {
        Study::Move move = study_.next();
        if (const auto* question = std::get_if<Question>(&move)) {
            move = study_.weigh(searcher_.suggest(*question));
        }
        const auto* start = std::get_if<Study::Start>(&move);
        if (start == nullptr) break;
        leg.requests.push_back(add_trial(start->point));
    }
}

void Tuner::open(runtime::RunLog& recorder) {
    recorder_ = &recorder;
    folder_ = record::HeldFolder(leg_->options.out);
    recorder.add(file_.row);
    recorder.watch([this](const record::Row& row) {
        if (costs_) costs_->add(row);
    });
}

void Tuner::begin(runtime::Dispatcher& dispatcher, Steering& steering) {
    dispatcher_ = &dispatcher;
    steering_ = &steering;
    for (const TrialId id : study_.trials().ids()) {
        if (dispatcher.states()[job_of(id)] == JobState::queued) underway_[id];
    }
}

bool Tuner::tend() {
    const Time now = leg_->workers.now();
    if (costs_ && now >= settle_at_) {
        costs_->settle(now);
        settle_at_ = now + settling_period;
        has_news_ |= study_.make_sure_of_one();
    }
    if (now >= record_at_) {
        for (const auto& [id, underway] : underway_) record(id);
        record_at_ = now + recording_period;
    }
    for (const TrialId id : std::exchange(revivals_, {})) {
        if (study_.trials()[id].state == TrialState::running) take_up(id);
    }
    if (const auto ending = study_.must_end()) end(ending);
    const auto may_start = [&] { return file_.row.ending.empty() && !dispatcher_->is_stopping(); };

    if (thought_.valid() &&
        thought_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
        Suggestion suggestion = thought_.get();
        if (may_start()) act(study_.weigh(std::move(suggestion)));
    }
    while (may_start() && !thought_.valid() && study_.count(TrialState::running) < capacity_ &&
           std::exchange(has_news_, false)) {
        act(study_.next());
    }
    halt_what_should_not_run();
    return thought_.valid();
}

void Tuner::act(Study::Move move) {
    if (auto* question = std::get_if<Question>(&move)) {
        thought_ = std::async(std::launch::async, [this, asked = std::move(*question)] {
            return searcher_.suggest(asked);
        });
    } else if (const auto* start = std::get_if<Study::Start>(&move)) {
        steering_->submit({add_trial(start->point)});
        const auto id = id_at<TrialId>(study_.trials().size() - 1);
        underway_[id];
        record(id);
        has_news_ = true;
    } else if (const auto* resume = std::get_if<Study::Resume>(&move)) {
        take_up(resume->trial);
    } else if (const auto* ending = std::get_if<Ending>(&move);
               ending != nullptr && underway_.empty()) {
        // One that is being halted may yet finish, and change that.
        end(*ending);
    }
}

JobRequest Tuner::add_trial(const Point& point) {
    study_.start(point);
    return leg_->work.add_member(values_at(file_.space, point));
}

/// One whose job is still being halted is revived when that has ended.
void Tuner::take_up(TrialId id) {
    study_.enter(id, TrialState::running);
    if (underway_.try_emplace(id).second) dispatcher_->revive(job_of(id));
    record(id);
    has_news_ = true;
}

void Tuner::halt_what_should_not_run() {
    for (auto& [id, underway] : underway_) {
        const Trial& trial = study_.trials()[id];
        if (trial.state == TrialState::running || std::exchange(underway.is_being_halted, true)) {
            continue;
        }
        std::string why = "failed: its loss is not a number, or another try would fail too";
        if (trial.state != TrialState::failed) {
            why = fmt::format("{}: by the study, at {} {:g}", name_of(trial.state),
                              file_.progress_key.value_or("progress"), trial.curve.progress());
        }
        dispatcher_->cancel(job_of(id), std::move(why));
        record(id);
    }
}

void Tuner::attempt_started(const record::JobRow& job, const record::AttemptRow& attempt,
                            const Slots& slots) {
    const TrialId id = trial_of(job.job);
    if (!file_.rules.can_pause) study_.start_afresh(id);
    if (costs_) costs_->start(id, slots, attempt.start);
    underway_.at(id) = {.is_being_halted = underway_.at(id).is_being_halted};
}

void Tuner::rank_reported(const record::RankId& rank, const runtime::Reported& reported) {
    const TrialId id = trial_of(rank.job);
    Underway& underway = underway_.at(id);
    for (const runtime::ReportLine& line : reported.lines) {
        if (costs_) costs_->hear(id, line);
        if (line.metric(file_.row.metric) && rank.rank <= underway.speaker.value_or(rank.rank)) {
            underway.speaker = rank.rank;
        }
        if (rank.rank == underway.speaker.value_or(0)) hear(id, line);
    }
}

void Tuner::hear(TrialId id, const runtime::ReportLine& line) {
    Underway& underway = underway_.at(id);
    const Trial& trial = study_.trials()[id];
    const std::optional<double> value = line.metric(file_.row.metric);
    const std::optional<double> step =
        line.step ? std::optional(static_cast<double>(*line.step)) : std::nullopt;
    if (value && !file_.progress_key && (line.metric("epoch") || step)) {
        file_.progress_key = line.metric("epoch") ? "epoch" : "step";
    }
    const std::optional<double> progress =
        file_.progress_key == "step" ? step : line.metric(file_.progress_key.value_or(""));
    if (progress && std::isfinite(*progress) && *progress >= 0) underway.progress = progress;
    if (!value) return;

    const double reached = underway.progress.value_or(trial.curve.progress() + 1);
    const TrialState before = trial.state;
    study_.report(id, {reached, file_.row.loss_of(*value)});
    has_news_ |= trial.state != before;
    if (std::isfinite(*value) &&
        reached >= LearningCurve::finest_spacing * underway.recorded_progress) {
        recorder_->add(record::CurveRow{job_of(id), underway.recorded_progress = reached, *value});
    }
}

void Tuner::attempt_ended(const record::JobRow& job, const record::AttemptRow& attempt) {
    const TrialId id = trial_of(job.job);
    if (costs_) costs_->end(id, attempt.end);
    const bool is_running = study_.trials()[id].state == TrialState::running;
    if (attempt.state == JobState::failed && is_running && is_the_configurations_fault(attempt)) {
        study_.enter(id, TrialState::failed);
        has_news_ = true;
    }
    if (job.state != JobState::queued) job_ended(job);
}

void Tuner::job_dropped(const record::JobRow& job) {
    job_ended(job);
}

void Tuner::job_ended(const record::JobRow& job) {
    const TrialId id = trial_of(job.job);
    const Trial& trial = study_.trials()[id];
    has_news_ = true;
    // It stays a running trial, for the next leg.
    if (job.state == JobState::interrupted && !dispatcher_->stop_reason().empty()) {
        record(id);
        return;
    }
    const bool was_halted = underway_.extract(id).mapped().is_being_halted;
    if (job.state == JobState::cancelled && was_halted && trial.state == TrialState::running) {
        revivals_.push_back(id);
    } else if (trial.state == TrialState::running ||
               (job.state == JobState::succeeded && trial.state != TrialState::failed)) {
        const bool lacks_cost =
            costs_ && costs_->is_reported() && trial.cost == 0 && job.state == JobState::succeeded;
        study_.enter(
            id, lacks_cost
                    ? TrialState::silent
                    : state_after(job.state, TrialState::cancelled).value_or(TrialState::stopped));
    }
    record(id);
    if (study_.best() == id) {
        print_status(fmt::format(
            "berth: the best so far is {}, with {}\n", job.name,
            analysis::metric(file_.row.metric, file_.row.loss_of(trial.loss().value_or(0)))));
    }
}

void Tuner::end(std::optional<Ending> reason) {
    if (!file_.row.ending.empty()) return;
    file_.row.ending = reason ? name_of(*reason) : "cancelled";
    recorder_->add(file_.row);
    study_.halt_all();
}

void Tuner::record(TrialId id) {
    const Trial& trial = study_.trials()[id];
    record::TrialRow row{job_of(id),
                         trial.state,
                         file_.row.loss_of(trial.loss().value_or(unknown)),
                         trial.curve.progress(),
                         trial.cost,
                         trial.lost_cost};
    for (std::size_t i = 0; i < file_.space.size(); ++i) {
        if (file_.space.is_active(trial.point, i)) continue;
        row.inactive += (row.inactive.empty() ? "" : " ") + file_.space.parameters[i].name;
    }
    recorder_->add(row);
}

void Tuner::write_best_job(TrialId best) const {
    const runtime::JobSpec& job = leg_->work.file().list.jobs[job_of(best)];
    std::string text =
        fmt::format("# The best trial of its study: {}, with {}.\n{}\n[job.sweep]\n", job.name,
                    analysis::metric(file_.row.metric,
                                     file_.row.loss_of(study_.trials()[best].loss().value_or(0))),
                    file_.job_table);
    for (std::size_t i = 0; i < job.values.size(); ++i) {
        text +=
            fmt::format("{} = [{}]\n", job.job_template->parameters[i], toml_string(job.values[i]));
    }
    if (!folder_.is_in_place()) return;
    try {
        const record::RunFolder folder{leg_->options.out};
        if (job.job_template->env.empty() && !runtime::has_secrets(job)) {
            analysis::write_file(folder.best_job(), text);
        } else if (!folder_.put(folder.best_job().filename(), text, record::private_file_mode)) {
            throw_errno("cannot write " + folder.best_job().string());
        }
        const std::filesystem::path link = folder.best_folder();
        if (is_symlink(link)) remove(link);
        create_directory_symlink(record::RunFolder{}.job_dir(job.folder()), link);
    } catch (const std::exception& error) {
        print_warning(error.what());  // as on a full disk; the record has it too
    }
}

ExitStatus Tuner::conclude(const IdVector<JobId, JobState>& /*states*/) {
    if (costs_) costs_->settle(never);
    for (const TrialId id : study_.trials().ids()) record(id);
    const std::vector<double> shares = searcher_.importances(study_.evidence());
    for (std::size_t i = 0; i < shares.size(); ++i) {
        recorder_->add(record::ImportanceRow{file_.space.parameters[i].name, shares[i]});
    }
    const std::optional<TrialId> best = study_.best();
    if (best) write_best_job(*best);
    if (file_.row.ending.empty()) return ExitStatus::stopped_early;
    return best ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace berth::launcher
