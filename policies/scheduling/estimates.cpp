#include "policies/scheduling/estimates.hpp"

#include <cmath>

namespace berth {
namespace {

/// For a job that reports no steps, and so does not show how long it takes to get going.
constexpr Seconds usual_restart_cost = 60;

/// A restart is a save and a start, which are taken to be alike, and the stopping between them.
constexpr Seconds time_to_stop = 0.5;

/// The share of its weight that each new sample gets.
constexpr double smoothing = 0.3;

}  // namespace

Estimates::Estimates(SpeedModel model, const Policy& policy)
    : model_(std::move(model)),
      fixed_penalty_(policy.locality_penalty),
      fixed_restart_cost_(policy.restart_cost),
      learner_(model_.scores) {}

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
                        std::vector<Action>& actions) {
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
    if (step_times.compute_seconds.empty()) return;

    StepSample sample{step_times.job,  request.kind,
                      request.point,   sensitivity_of(request).job_class,
                      job.slots,       step_times.compute_seconds,
                      step_times.phase};
    if (const auto better = request.class_is_guess
                                ? kind.classifier.observe(sample, learner_.priors())
                                : std::nullopt) {
        classify(request, *better, ClassEvidence::step_times, actions);
        sample.job_class = *better;
    }
    adopt(learner_.observe(now, sample), actions);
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
