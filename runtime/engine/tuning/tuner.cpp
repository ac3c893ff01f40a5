#include "runtime/engine/tuning/tuner.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include <fmt/format.h>

#include "analysis/text/csv.hpp"
#include "analysis/text/missing_metric.hpp"
#include "analysis/text/words.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "policies/placement/packed.hpp"
#include "record/folder/folder_access.hpp"
#include "runtime/engine/resume.hpp"
#include "runtime/engine/tuning/past_study.hpp"
#include "runtime/engine/tuning/trial_values.hpp"
#include "runtime/jobs/job_secrets.hpp"
#include "runtime/process/task_files.hpp"

namespace berth::runtime {
namespace {

constexpr Seconds settling_period = 0.05;

/// A kill loses at most this long of the running trials' costs.
constexpr Seconds recording_period = 2;

/// The state of a trial whose job has ended without the study halting it.
TrialState state_after(JobState job) {
    if (job == JobState::succeeded) return TrialState::finished;
    if (job == JobState::failed) return TrialState::failed;
    return job == JobState::cancelled ? TrialState::cancelled : TrialState::stopped;
}

std::size_t room_for(const Demand& demand, const Cluster& cluster) {
    FreeSlots free(cluster);
    std::size_t count = 0;
    for (; const std::optional<Slots> slots = pack(free, demand); ++count) {
        free.take(*slots, demand);
    }
    return count;
}

/// Whether the attempt failed in a way that another try would repeat.
bool is_the_configurations_fault(const record::AttemptRow& attempt) {
    const std::string words = lower_case(attempt.log_tail);
    return std::ranges::any_of(
        split("out of memory|memoryerror|bad_alloc|diverged", "|"),
        [&](std::string_view sign) { return words.find(sign) != std::string::npos; });
}

bool is_written_as_best(const record::RunFolder& folder, const JobSpec& job) {
    return exists(folder.best_job()) && is_symlink(folder.best_folder()) &&
           read_symlink(folder.best_folder()) == record::RunFolder{}.job_dir(job.folder());
}

}  // namespace

Tuner::Tuner(StudySpec spec, const ControllerContext& context)
    : spec_(std::move(spec)),
      jobs_(&context.jobs),
      folder_(context.folder),
      searches_(context.searches),
      study_(spec_.rules, std::move(spec_.inherited)),
      searcher_(spec_.space, spec_.method, spec_.seed + (context.past.jobs.size() << 32U)),
      costs_(spec_.row.cost_unit, study_, context.cluster, context.pricing, context.now),
      least_capacity_(std::min(room_for(context.fitter.fit(*spec_.trial).demand, context.cluster),
                               spec_.most_at_once.value_or(SIZE_MAX))) {
    spec_.row.method = name_of(spec_.method);
    restore_trials(context);
    context.notify(
        {fmt::format("tuning {} to {} {}, {} at a time", counted(spec_.space.size(), "parameter"),
                     spec_.row.maximizes != 0 ? "maximize" : "minimize", spec_.row.metric,
                     counted(capacity_, "trial"))});
    if (context.is_dry_run) plan_first_trials(context);
}

std::vector<record::Row> Tuner::opening_rows() {
    held_folder_ = record::HeldFolder(folder_.root);
    return {spec_.row};
}

void Tuner::restore_trials(const ControllerContext& context) {
    const record::RunState& past = context.past;
    const std::string folder = folder_.root.string();
    require_same_goal(past, folder, spec_.row);
    if (!past.study) return;
    const auto refuse = [&](std::string_view problem) {
        throw InputError(
            fmt::format("{0}: {1}; use another --out, with --warm-start {0}", folder, problem));
    };
    if (past.study->row.name != spec_.row.name ||
        past.study->row.cost_unit != spec_.row.cost_unit) {
        refuse("its study has another name or cost");
    }
    if (past.study->row.result != spec_.row.result) {
        const auto has_value = [](const auto& trial) {
            return !std::isnan(trial.second.row.value);
        };
        if (std::ranges::any_of(past.study->trials, has_value)) {
            refuse(fmt::format("its study has result = \"{}\"", name_of(past.study->row.result)));
        }
    }
    spec_.row.found = past.study->row.found;
    context.jobs.identify();
    for (const auto& [job, trial] : past.study->trials) {
        const record::JobHistory& history = past.jobs[job];
        const std::optional<Point> point = point_of(trial, spec_.space);
        if (!point) {
            // A kill may have come before all the values of a new trial were recorded.
            if (history.last_attempt) {
                refuse(history.row.name + " lies outside the study's new [space]");
            }
            continue;
        }
        jobs_made_ = index_of(job);
        context.jobs.add(next_job(values_of(trial, spec_.space, *point)));
        // A command that gave no result, as with a typing error in it, may be mended.
        const bool has_result = !std::isnan(trial.row.value) || !trial.curve.empty();
        if (has_result && has_changed(history.row, context.jobs)) {
            refuse(
                "the study's command or settings have changed, so its trials' results no longer "
                "hold");
        }
        const TrialId id = add_trial(*point, job);
        if (has_result && history.row.fingerprint.empty()) unverified_.insert(id);
        restore(id, trial, history.row.state);
    }
    jobs_made_ = past.jobs.size();
    study_.forget_faults();
    has_found_metric_ = study_.has_a_loss();
}

void Tuner::restore(TrialId id, const record::TrialHistory& trial, JobState job) {
    const record::TrialRow& row = trial.row;
    study_.charge(id, row.lost_cost);
    study_.write_off(id);
    study_.charge(id, row.cost - row.lost_cost);
    LearningCurve::Reading last;
    for (const record::CurveRow& point : trial.curve) {
        if (point.starts_over != 0) study_.forget_readings(id);
        last = {point.progress, spec_.row.loss_of(point.value), point.fold, point.fold_start};
        study_.note(id, last);
    }
    // A running trial's curve may be ahead of its row.
    if (!std::isnan(row.value) && row.progress >= last.progress) {
        study_.note(id, {row.progress, spec_.row.loss_of(row.value), last.fold, last.fold_start});
    }
    study_.enter(id, row.state);
    const bool came_to_nothing = row.state == TrialState::failed ||
                                 row.state == TrialState::silent ||
                                 row.state == TrialState::cancelled;
    if (spec_.retries_failed && came_to_nothing) study_.retry(id);
    if (is_left_to_run(job) || job == JobState::skipped) {
        active_[id];
    }
}

void Tuner::plan_first_trials(const ControllerContext& context) {
    while (study_.count(TrialState::running) < capacity_) {
        Study::Move move = study_.next();
        if (const auto* question = std::get_if<Question>(&move)) {
            move = study_.weigh(searcher_.suggest(*question));
        }
        if (const auto* start = std::get_if<Study::Start>(&move)) {
            add_trial(start->point,
                      context.jobs.add(next_job(values_at(spec_.space, start->point))));
        } else if (const auto* resumed = std::get_if<Study::Resume>(&move)) {
            study_.enter(resumed->trial, TrialState::running);
            context.notify({fmt::format("{} would be taken up again",
                                        context.jobs[job_of_[resumed->trial]].spec.name)});
        } else {
            return;
        }
    }
}

JobSpec Tuner::next_job(std::vector<std::string> values) const {
    return {fmt::format("{}-{}", spec_.trial->name, jobs_made_), spec_.trial, std::move(values),
            true};
}

TrialId Tuner::add_trial(const Point& point, JobId job) {
    ++jobs_made_;
    job_of_.add(job);
    return trial_of_[job] = study_.start(point);
}

Commands Tuner::step(Time now, std::span<const RunEvent> events) {
    // First, so that the jobs that were cancelled with the study count as halted by it.
    const auto cancels_all = [](const RunEvent& event) {
        return std::holds_alternative<AllCancelled>(event);
    };
    if (std::ranges::any_of(events, cancels_all)) end(std::nullopt);
    for (const RunEvent& event : events) {
        std::visit([this](const auto& what) { this->on(what); }, event);
    }
    if (!is_over_) advance(now);
    return std::exchange(commands_, {});
}

void Tuner::advance(Time now) {
    if (now >= settle_at_) {
        costs_.settle(now, trial_of_);
        settle_at_ = now + settling_period;
        has_changed_ |= study_.make_sure_of_one();
    }
    if (now >= record_at_) {
        for (const auto& [id, active] : active_) record_trial(id);
        record_at_ = now + recording_period;
    }
    for (const TrialId id : std::exchange(revivals_, {})) {
        if (study_.trials()[id].state == TrialState::running) resume(id);
    }
    if (const auto ending = study_.must_end()) end(ending);

    const auto may_start = [&] { return spec_.row.ending.empty() && !is_stopping_; };
    if (is_ready(search_)) {
        Suggestion suggestion = search_.get();
        if (may_start()) act(study_.weigh(std::move(suggestion)));
    }
    while (may_start() && !search_.valid() && study_.count(TrialState::running) < capacity_ &&
           std::exchange(has_changed_, false)) {
        act(study_.next());
    }
    halt_what_should_not_run();
    if (search_.valid()) commands_.emplace_back(StepAgain{now + search_poll_period});
}

void Tuner::act(Study::Move move) {
    if (auto* question = std::get_if<Question>(&move)) {
        search_ = std::async(
            searches_, [this, asked = std::move(*question)] { return searcher_.suggest(asked); });
    } else if (const auto* start = std::get_if<Study::Start>(&move)) {
        const bool is_in_the_last_wave =
            study_.trials().size() + capacity_ >= spec_.rules.most_trials;
        commands_.emplace_back(
            Submit{{next_job(values_at(spec_.space, start->point))}, !is_in_the_last_wave});
        const TrialId id = add_trial(start->point, id_at<JobId>(jobs_made_));
        active_[id];
        record_trial(id);
        has_changed_ = true;
    } else if (const auto* resumed = std::get_if<Study::Resume>(&move)) {
        resume(resumed->trial);
    } else if (const auto* ending = std::get_if<Ending>(&move);
               ending != nullptr && active_.empty()) {
        // A trial that is being halted may yet finish, and change the ending.
        end(*ending);
    }
}

/// A trial whose job is still being halted is revived when that has ended.
void Tuner::resume(TrialId id) {
    study_.enter(id, TrialState::running);
    if (active_.try_emplace(id).second) commands_.emplace_back(Revive{job_of_[id]});
    record_trial(id);
    has_changed_ = true;
}

void Tuner::halt_what_should_not_run() {
    for (auto& [id, active] : active_) {
        const Trial& trial = study_.trials()[id];
        if (trial.state == TrialState::running || std::exchange(active.is_being_halted, true)) {
            continue;
        }
        record_trial(id);
        if (trial.state == TrialState::failed) {
            commands_.emplace_back(
                Cancel{{job_of_[id]},
                       record::EndReason::failed,
                       "its loss is not a number, or another try would fail too"});
        } else {
            commands_.emplace_back(Cancel{
                {job_of_[id]},
                trial.state == TrialState::paused ? record::EndReason::paused
                                                  : record::EndReason::stopped,
                fmt::format("by the study, at {} {:g}", spec_.progress_key.value_or("progress"),
                            trial.curve.progress())});
        }
    }
}

void Tuner::on(const AttemptStarted& event) {
    const TrialId id = trial_of_.at(event.job.job);
    if (!spec_.rules.can_pause) study_.start_afresh(id);
    costs_.start(id, event.slots, event.attempt.start);
    ActiveTrial& active = active_.at(id);
    active.reader.emplace(spec_, habits_, study_.trials()[id], last_fold_is_over(id));
    active.recorded.reset();
    ++attempts_running_;
    make_room_for_one_more(event.job);
}

/// Only the scheduler knows how many trials fit on slots that they share, so one is kept waiting.
void Tuner::make_room_for_one_more(const record::JobRow& job) {
    if (job.share == 0 && job.fraction == 1) return;
    capacity_ =
        std::clamp(attempts_running_ + 1, least_capacity_, spec_.most_at_once.value_or(SIZE_MAX));
    has_changed_ = true;
}

/// An attempt that begins at the first epoch has either lost its fold or begun the next. It is the
/// next if the trial has come as far as that fold goes, or far enough to have saved.
bool Tuner::last_fold_is_over(TrialId id) const {
    const LearningCurve& curve = study_.trials()[id].curve;
    if (curve.readings().empty()) return false;
    const auto [fold, progress] = curve.readings().back().place();
    if (progress >= earliest_checkpoint_ && !active_.at(id).has_crashed) return true;
    std::optional<double> length = study_.length_of_fold(fold);
    if (!length) length = study_.length_of_fold(fold - 1);
    return length && progress >= *length;
}

void Tuner::on(const RankReported& event) {
    const TrialId id = trial_of_.at(event.rank.job);
    std::optional<TrialReader>& reader = active_.at(id).reader;
    if (!reader) return;
    const Trial& trial = study_.trials()[id];
    const TrialState state = trial.state;
    const auto before = std::tuple(trial.loss(), trial.curve.progress(), trial.cost);
    for (const ReportLine& line : event.lines) {
        costs_.on_report(id, line);
        if (!has_found_metric_) found_.add(line);
    }
    const TrialReader::Update update = reader->read(event.rank.rank, event.lines);
    note(id, update);
    if (update.has_diverged ||
        (update.no_value_at && !trial.loss() && study_.is_overdue(*update.no_value_at))) {
        study_.diverge(id);
    }
    study_.judge(id);
    has_changed_ |= trial.state != state;
    if (!has_found_metric_ && trial.loss()) {
        has_found_metric_ = has_changed_ = true;
        if (!std::exchange(spec_.row.found, {}).empty()) commands_.emplace_back(spec_.row);
    }
    // Any report may be the last, and the curve is thinned. A kill just after the job's end must
    // find the trial's result in the record.
    if (before != std::tuple(trial.loss(), trial.curve.progress(), trial.cost)) record_trial(id);
}

void Tuner::note(TrialId id, const TrialReader::Update& update) {
    if (update.starts_over) {
        study_.forget_readings(id);
        active_.at(id).recorded.reset();
    }
    for (const LearningCurve::Reading& reading : update.readings) {
        study_.note(id, reading);
        record_reading(id, reading);
    }
}

void Tuner::record_reading(TrialId id, const LearningCurve::Reading& reading) {
    std::optional<record::CurveRow>& last = active_.at(id).recorded;
    const double value = spec_.row.loss_of(reading.loss);
    // A resume must know of every fold.
    if (last && last->fold == reading.fold) {
        const bool is_near = reading.progress > last->progress &&
                             reading.progress < LearningCurve::finest_spacing * last->progress;
        const bool is_same = reading.progress == last->progress && value == last->value;
        if (reading.is_open || is_near || is_same) return;
    }
    const bool starts_over = !last && study_.trials()[id].curve.readings().size() == 1;
    commands_.emplace_back(
        last.emplace(record::CurveRow{job_of_[id], reading.progress, value, reading.fold,
                                      reading.fold_start, starts_over ? 1 : 0}));
}

void Tuner::on(const AttemptFinished& event) {
    const TrialId id = trial_of_.at(event.job.job);
    costs_.end(id, event.attempt.end);
    --attempts_running_;
    make_room_for_one_more(event.job);
    ActiveTrial& active = active_.at(id);
    if (std::optional<TrialReader> reader = std::exchange(active.reader, std::nullopt)) {
        note(id, reader->finish());
        active.awaits_value = reader->awaits_value();
        earliest_checkpoint_ =
            std::min(earliest_checkpoint_, reader->resumed_at().value_or(unlimited));
    }
    active.has_crashed = event.attempt.state == JobState::failed ||
                         event.attempt.end_reason == record::EndReason::lost ||
                         event.attempt.end_reason == record::EndReason::crowded_out;
    const bool is_running = study_.trials()[id].state == TrialState::running;
    if (event.attempt.state == JobState::failed && is_running &&
        is_the_configurations_fault(event.attempt)) {
        study_.enter(id, TrialState::failed);
        has_changed_ = true;
    }
    if (event.job.state != JobState::queued) on_job_ended(event.job, event.is_left_for_next_leg);
}

void Tuner::on(const JobDropped& event) {
    on_job_ended(event.job, event.is_left_for_next_leg);
}

void Tuner::on_job_ended(const record::JobRow& job, bool is_left_for_next_leg) {
    const TrialId id = trial_of_.at(job.job);
    const Trial& trial = study_.trials()[id];
    has_changed_ = true;
    if (is_left_for_next_leg) {
        record_trial(id);
        return;
    }
    const ActiveTrial active = std::move(active_.extract(id).mapped());
    if (job.state == JobState::cancelled && active.is_being_halted &&
        trial.state == TrialState::running) {
        revivals_.push_back(id);
    } else if (job.state == JobState::succeeded && active.awaits_value) {
        if (trial.state != TrialState::failed) study_.enter(id, TrialState::failed);
    } else if (trial.state == TrialState::running ||
               (job.state == JobState::succeeded && trial.state != TrialState::failed)) {
        const bool lacks_cost =
            costs_.is_reported() && trial.cost == 0 && job.state == JobState::succeeded;
        study_.enter(id, lacks_cost ? TrialState::silent : state_after(job.state));
    }
    record_trial(id);
    if (study_.best() == id) commands_.emplace_back(Notice{"the best so far is " + result_of(id)});
    if (trial.state == TrialState::silent && !has_found_metric_) tell_of_silence(job.name);
}

void Tuner::tell_of_silence(const std::string& trial) {
    spec_.row.found = found_.nearest_to(spec_.row.metric);
    commands_.emplace_back(spec_.row);
    commands_.emplace_back(
        warning(fmt::format("{} ended and did not report {}; {}", trial, spec_.row.metric,
                            analysis::found_instead(spec_.row))));
}

void Tuner::on(const LegEnded& /*event*/) {
    is_over_ = true;
    costs_.settle(never, trial_of_);
    for (const TrialId id : study_.trials().ids()) record_trial(id);
    const std::vector<double> shares = searcher_.importances(study_.evidence());
    for (std::size_t i = 0; i < shares.size(); ++i) {
        commands_.emplace_back(record::ImportanceRow{spec_.space.parameters[i].name, shares[i]});
    }
    const std::optional<TrialId> best = study_.best();
    if (best) write_best_job(*best);
    const Outcome if_ended = best ? Outcome::succeeded : Outcome::failed;
    commands_.emplace_back(Conclude{spec_.row.ending.empty() ? Outcome::stopped_early : if_ended});
}

void Tuner::end(std::optional<Ending> reason) {
    if (!spec_.row.ending.empty()) return;
    spec_.row.ending = reason ? name_of(*reason) : "cancelled";
    commands_.emplace_back(spec_.row);
    study_.halt_all();
}

void Tuner::record_trial(TrialId id) {
    const Trial& trial = study_.trials()[id];
    record::TrialRow row{job_of_[id],
                         trial.state,
                         spec_.row.loss_of(trial.loss().value_or(unknown)),
                         trial.curve.progress(),
                         trial.cost,
                         trial.lost_cost};
    for (std::size_t i = 0; i < spec_.space.size(); ++i) {
        if (spec_.space.is_active(trial.point, i)) continue;
        row.inactive += (row.inactive.empty() ? "" : " ") + spec_.space.parameters[i].name;
    }
    commands_.emplace_back(std::move(row));
}

/// As in "lr-7, with loss=0.12".
std::string Tuner::result_of(TrialId id) const {
    const double value = spec_.row.loss_of(study_.trials()[id].loss().value_or(0));
    return fmt::format("{}, with {}", (*jobs_)[job_of_[id]].spec.name,
                       analysis::metric(spec_.row.metric, value));
}

void Tuner::write_best_job(TrialId best) try {
    if (!held_folder_.is_in_place()) return;
    const JobSpec& job = (*jobs_)[job_of_[best]].spec;
    // The file from the trial's own leg has the settings that gave its result, and these may not.
    if (unverified_.contains(best) && is_written_as_best(folder_, job)) return;
    const std::string text = fmt::format("# The best trial of its study: {}.\n{}", result_of(best),
                                         spec_.job_file_for(job));
    if (job.job_template->env.empty() && !has_secrets(job)) {
        analysis::write_file(folder_.best_job(), text);
    } else if (!held_folder_.put(folder_.best_job().filename(), text, record::private_file_mode)) {
        throw_errno("cannot write " + folder_.best_job().string());
    }
    const std::filesystem::path link = folder_.best_folder();
    if (is_symlink(link)) remove(link);
    make_folder(folder_.job_dir(job.folder()));  // an empty one has been removed
    create_directory_symlink(record::RunFolder{}.job_dir(job.folder()), link);
} catch (const std::exception& error) {
    // As on a full disk. The record has the trial too.
    commands_.emplace_back(warning(error.what()));
}

}  // namespace berth::runtime
