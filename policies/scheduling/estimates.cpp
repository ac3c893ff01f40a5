#include "policies/scheduling/estimates.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

namespace berth {
namespace {

/// For a job that reports no steps, and so does not show how long it takes to get going.
constexpr Seconds usual_restart_cost = 60;

/// A restart is a save and a start, which are taken to be alike, and the stopping between them.
constexpr Seconds time_to_stop = 0.5;

/// The share of its weight that each new sample gets.
constexpr double smoothing = 0.3;

/// A job that has run so much longer than expected is taken to need half as long again.
constexpr double notably_late = 1.3;
constexpr double expected_of_the_late = 1.5;

/// Until a job has ended.
constexpr Seconds first_guess_of_length = 600;

/// A class that a profile lacks has the scores of `mixed`.
IdVector<ClassId, bool> doubtful_classes(const Scores& scores) {
    const ClassScores& mixed = scores[find_class(scores, mixed_class).value_or(ClassId{})];
    const auto is_alike = [](double first, double second) {
        return std::abs(first / second - 1) < 1e-3;
    };
    IdVector<ClassId, bool> are_doubtful;
    for (const ClassScores& own : scores) {
        are_doubtful.add(std::ranges::count(probed_classes, own.name) > 0 ||
                         std::ranges::equal(own.of, mixed.of, is_alike));
    }
    return are_doubtful;
}

}  // namespace

Estimates::Estimates(const SpeedModel& model, const Policy& policy)
    : cluster_(model.cluster),
      model_{cluster_, model.scores, model.interconnect},
      fixed_penalty_(policy.locality_penalty),
      fixed_restart_cost_(policy.restart_cost),
      learner_(model_.scores),
      speeds_(devices_, policy.past_speeds),
      // With rounds, a job's end is seen too late to tell its speed by.
      learns_speeds_(policy.placement == PlacementPolicy::joint && !policy.round),
      are_doubtful_(policy.trusts_scores ? IdVector<ClassId, bool>(model_.scores.size())
                                         : doubtful_classes(model_.scores)) {}

double Estimates::factor_on(const JobProgress& job, DeviceId device) const {
    if (devices_.size() == 1) return 1;
    return speeds_.factor(job.size_group(), sensitivity_of(job.request).job_class, device);
}

double Estimates::factor_on(const JobProgress& job, const Slots& slots) const {
    if (devices_.size() == 1 || !speeds_.knows(job.size_group())) return 1;
    const ClassId job_class = sensitivity_of(job.request).job_class;
    double worst = 0;
    for (const SlotId slot : slots) {
        worst =
            std::max(worst, model_.scores[job_class].of[slot] * factor_on(job, devices_.of(slot)));
    }
    return worst / model_.worst_score(job_class, slots);
}

double Estimates::slowdown_of(const JobProgress& job, const Slots& slots) const {
    return model_.slowdown(sensitivity_of(job.request), slots) * factor_on(job, slots);
}

bool Estimates::has_doubtful_scores(const JobRequest& request) const {
    return learns_speeds_ && devices_.size() > 1 &&
           are_doubtful_[sensitivity_of(request).job_class];
}

std::optional<Seconds> Estimates::length_of(const JobProgress& job) const {
    return speeds_.length(job.size_group(), sensitivity_of(job.request).job_class,
                          job.request.estimate);
}

Seconds Estimates::typical_length() const {
    return typical_length_.value_or(first_guess_of_length);
}

void Estimates::observe_success(JobId id, const JobProgress& job, std::vector<Action>& actions) {
    typical_length_ = std::lerp(typical_length_.value_or(job.work), job.work, smoothing);
    const bool has_a_use =
        devices_.size() > 1 || job.request.demand.shares || cluster_.pools.size() > 1;
    if (has_a_use) observe_length(id, job, job.work, actions);
}

/// A slow device would otherwise go on getting a sweep's members until the first of them had ended.
void Estimates::observe_lateness(Time now, JobId id, JobProgress& job,
                                 std::vector<Action>& actions) {
    if (!job.is_running() || !has_doubtful_scores(job.request) || !is_on_one_device(job)) return;
    job.correct_factor(now, factor_on(job, job.slots));
    if (job.work_at(now) <= notably_late * length_of(job).value_or(never)) return;
    observe_length(id, job, expected_of_the_late * job.work_at(now), actions);
}

/// Whether all the job's work so far was done alone, and on one kind of device.
bool Estimates::is_on_one_device(const JobProgress& job) const {
    const auto is_like_the_first = [&](SlotId slot) {
        return devices_.of(slot) == devices_.of(job.slots.front());
    };
    return job.work_before == 0 && job.time_lost == 0 && job.pace == 1 &&
           std::ranges::all_of(job.slots, is_like_the_first);
}

void Estimates::observe_length(JobId id, const JobProgress& job, Seconds work,
                               std::vector<Action>& actions) {
    // The work of an earlier leg is unknown.
    const bool was_resumed = job.request.checkpoints && job.request.past.attempts > 0;
    if (!learns_speeds_ || was_resumed || job.request.is_standing || job.slots.empty()) return;
    const ClassId job_class = sensitivity_of(job.request).job_class;
    const auto device =
        is_on_one_device(job) ? std::optional(devices_.of(job.slots.front())) : std::nullopt;
    const Seconds time = device ? work * job.factor * devices_[*device].scores[job_class] : work;
    std::ranges::copy(
        speeds_.observe_end({id, job.size_group(), job_class}, device, time, job.request.estimate),
        std::back_inserter(actions));
}

/// The slowest rank on each kind of device speaks for that kind.
void Estimates::observe_on_devices(const JobProgress& job, const StepSample& sample,
                                   std::vector<Action>& actions) {
    if (!learns_speeds_ || devices_.size() == 1) return;
    std::map<DeviceId, Seconds> steps;
    for (std::size_t rank = 0; rank < sample.slots.size(); ++rank) {
        const SlotId slot = sample.slots[rank];
        const DeviceId device = devices_.of(slot);
        const double over_typical =
            model_.scores[sample.job_class].of[slot] / devices_[device].scores[sample.job_class];
        steps[device] = std::max(steps[device], sample.compute_seconds[rank] / over_typical);
    }
    for (const auto& [device, step] : steps) {
        std::ranges::copy(speeds_.observe_step({sample.job, job.size_group(), sample.job_class},
                                               device, sample.phase, step),
                          std::back_inserter(actions));
    }
}

const Estimates::Kind& Estimates::kind_of(const JobRequest& request) const {
    static const Kind unseen;
    const auto kind = kinds_.find(request.kind);
    return kind == kinds_.end() ? unseen : kind->second;
}

Sensitivity Estimates::sensitivity_of(const JobRequest& request) const {
    const Kind& kind = kind_of(request);
    const double measured = kind.locality_penalty.value_or(model_.interconnect.typical_penalty());
    return {request.class_is_guess ? kind.job_class.value_or(request.job_class) : request.job_class,
            fixed_penalty_.value_or(request.locality_penalty.value_or(measured))};
}

Seconds Estimates::restart_cost_of(const JobRequest& request) const {
    return fixed_restart_cost_ ? *fixed_restart_cost_
                               : kind_of(request).restart_cost.value_or(usual_restart_cost);
}

Time Estimates::settled_at(const JobProgress& job) const {
    return std::nextafter(job.started + least_run_in_restarts * restart_cost_of(job.request),
                          never);
}

void Estimates::observe(Time now, const JobProgress& job, const StepTimes& step_times,
                        bool was_alone, std::vector<Action>& actions) {
    const JobRequest& request = job.request;
    Kind& kind = kinds_[request.kind];
    if (step_times.start_up) kind.restart_cost = 2 * *step_times.start_up + time_to_stop;
    if (step_times.collective_share && job.slots.size() > 1) {
        const double penalty = model_.interconnect.penalty_from_share(
            *step_times.collective_share, model_.interconnect.level_of(job.slots));
        kind.locality_penalty =
            std::lerp(kind.locality_penalty.value_or(penalty), penalty, smoothing);
        kind.collective_share = *step_times.collective_share;
    }
    if (step_times.compute_seconds.empty() || !was_alone) return;

    StepSample sample{step_times.job,   request.kind,
                      request.point,    sensitivity_of(request).job_class,
                      job.slots,        step_times.compute_seconds,
                      step_times.phase, devices_.of(job.slots.front())};
    // A fraction's neighbours and its few cores slow it, but alike on every slot.
    if (request.demand.is_fractional()) {
        observe_on_devices(job, sample, actions);
        return;
    }
    if (const auto better = request.class_is_guess
                                ? kind.classifier.observe(sample, learner_.priors())
                                : std::nullopt) {
        classify(request, *better, ClassEvidence::step_times, actions);
        sample.job_class = *better;
    }
    adopt(learner_.observe(now, sample), actions);
    observe_on_devices(job, sample, actions);
}

void Estimates::observe(const JobProgress& job, const Utilised& utilised,
                        std::vector<Action>& actions) {
    if (!job.request.class_is_guess) return;
    Kind& kind = kinds_[job.request.kind];
    const auto name = kind.classifier.observe(utilised.use, kind.collective_share);
    const auto job_class = name ? find_class(model_.scores, *name) : std::nullopt;
    if (job_class) classify(job.request, *job_class, ClassEvidence::utilisation, actions);
}

void Estimates::classify(const JobRequest& request, ClassId job_class, ClassEvidence evidence,
                         std::vector<Action>& actions) {
    if (sensitivity_of(request).job_class == job_class) return;
    kinds_[request.kind].job_class = job_class;
    actions.emplace_back(Classified{request.kind, job_class, evidence});
}

void Estimates::fade(Time now, std::vector<Action>& actions) {
    adopt(learner_.fade(now), actions);
}

void Estimates::adopt(const std::vector<Rescored>& scores, std::vector<Action>& actions) {
    for (const Rescored& change : scores) {
        model_.scores[change.job_class].of[change.slot] = change.score;
        actions.emplace_back(change);
    }
}

}  // namespace berth
