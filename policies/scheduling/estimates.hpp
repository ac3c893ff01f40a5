// What the scheduler believes about slots and about kinds of job, kept up to date by what it sees.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "policies/learning/classifier.hpp"
#include "policies/learning/score_learner.hpp"
#include "policies/learning/speed_learner.hpp"
#include "policies/placement/speed_model.hpp"
#include "policies/scheduling/events.hpp"
#include "policies/scheduling/job_states.hpp"
#include "policies/scheduling/policy.hpp"

namespace berth {

/// An attempt runs for this many of its restarts before it is disturbed, so that it always gains.
inline constexpr double least_run_in_restarts = 4;

class Estimates {
public:
    Estimates(const SpeedModel& model, const Policy& policy);
    Estimates(const Estimates&) = delete;
    Estimates& operator=(const Estimates&) = delete;
    ~Estimates() = default;

    /// The scheduler's own copy of the cluster, as its plans add pools.
    [[nodiscard]] Cluster& cluster() { return cluster_; }
    [[nodiscard]] const SpeedModel& model() const { return model_; }
    [[nodiscard]] const DeviceKinds& devices() const { return devices_; }
    [[nodiscard]] Sensitivity sensitivity_of(const JobRequest& request) const;
    [[nodiscard]] Seconds restart_cost_of(const JobRequest& request) const;

    [[nodiscard]] const SpeedLearner& speeds() const { return speeds_; }

    /// What the job's kind has been seen to take there, over what its class's scores give.
    [[nodiscard]] double factor_on(const JobProgress& job, DeviceId device) const;
    [[nodiscard]] double factor_on(const JobProgress& job, const Slots& slots) const;

    /// The job's slowdown with those slots to itself.
    [[nodiscard]] double slowdown_of(const JobProgress& job, const Slots& slots) const;

    /// Whether the scores of the job's class are only a probe's, and were not measured for it.
    [[nodiscard]] bool has_doubtful_scores(const JobRequest& request) const;

    /// The job's whole work, by its estimate and by its siblings that have finished.
    [[nodiscard]] std::optional<Seconds> length_of(const JobProgress& job) const;
    [[nodiscard]] Seconds typical_length() const;

    /// From when a running job may be preempted or moved.
    [[nodiscard]] Time settled_at(const JobProgress& job) const;

    /// These five append an action for each thing that they learn. Steps that were not taken alone
    /// say nothing of a slot or a device.
    void observe(Time now, const JobProgress& job, const StepTimes& step_times, bool was_alone,
                 std::vector<Action>& actions);
    void observe_success(JobId id, const JobProgress& job, std::vector<Action>& actions);
    void observe(const JobProgress& job, const Utilised& utilised, std::vector<Action>& actions);
    void observe_lateness(Time now, JobId id, JobProgress& job, std::vector<Action>& actions);
    void fade(Time now, std::vector<Action>& actions);

    void forget(JobId job) { learner_.forget(job); }

private:
    struct Kind {
        Classifier classifier;
        std::optional<ClassId> job_class;
        std::optional<double> locality_penalty;
        double collective_share = 0;
        std::optional<Seconds> restart_cost;
    };

    [[nodiscard]] const Kind& kind_of(const JobRequest& request) const;
    void classify(const JobRequest& request, ClassId job_class, ClassEvidence evidence,
                  std::vector<Action>& actions);
    void adopt(const std::vector<Rescored>& scores, std::vector<Action>& actions);

    void observe_length(JobId id, const JobProgress& job, Seconds work,
                        std::vector<Action>& actions);
    [[nodiscard]] bool is_on_one_device(const JobProgress& job) const;
    void observe_on_devices(const JobProgress& job, const StepSample& sample,
                            std::vector<Action>& actions);

    Cluster cluster_;
    SpeedModel model_;
    DeviceKinds devices_{model_.cluster, model_.scores};
    std::optional<double> fixed_penalty_;
    std::optional<Seconds> fixed_restart_cost_;
    ScoreLearner learner_;
    SpeedLearner speeds_;
    bool learns_speeds_;
    IdVector<ClassId, bool> are_doubtful_;
    std::optional<Seconds> typical_length_;  ///< Of the jobs that have lately ended.
    std::map<KindId, Kind> kinds_;
};

}  // namespace berth
