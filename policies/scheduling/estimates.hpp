// What the scheduler believes about slots and about kinds of job, kept up to date by what it sees.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "policies/learning/classifier.hpp"
#include "policies/learning/score_learner.hpp"
#include "policies/placement/speed_model.hpp"
#include "policies/scheduling/events.hpp"
#include "policies/scheduling/job_states.hpp"
#include "policies/scheduling/policy.hpp"

namespace berth {

/// An attempt runs for this many of its restarts before it is disturbed, so that it always gains.
inline constexpr double least_run_in_restarts = 4;

class Estimates {
public:
    Estimates(SpeedModel model, const Policy& policy);

    [[nodiscard]] const SpeedModel& model() const { return model_; }
    [[nodiscard]] const DeviceKinds& devices() const { return devices_; }
    [[nodiscard]] Sensitivity sensitivity_of(const JobRequest& request) const;
    [[nodiscard]] Seconds restart_cost_of(const JobRequest& request) const;

    /// From when a running job may be preempted or moved.
    [[nodiscard]] Time settled_at(const JobProgress& job) const;

    /// These three append an action for each thing that they learn.
    void observe(Time now, const JobProgress& job, const StepTimes& step_times,
                 std::vector<Action>& actions);
    void observe(const JobProgress& job, const Utilised& utilised, std::vector<Action>& actions);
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

    SpeedModel model_;
    DeviceKinds devices_{model_.cluster, model_.scores};
    std::optional<double> fixed_penalty_;
    std::optional<Seconds> fixed_restart_cost_;
    ScoreLearner learner_;
    std::map<KindId, Kind> kinds_;
};

}  // namespace berth
