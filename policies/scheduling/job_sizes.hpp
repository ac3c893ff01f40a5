// How much work a plan expects jobs to have left, at one moment.
#pragma once

#include <span>

#include "policies/scheduling/estimates.hpp"

namespace berth {

struct SizedJob {
    JobId id{};
    Seconds work = 0;
    bool is_known = false;  ///< Otherwise the work is a guess from other kinds of job.
};

class JobSizes {
public:
    /// A job of unknown length is taken to be as long as the waiting and running ones are on
    /// average. The first two arguments must outlive this.
    JobSizes(const JobStates& job_states, const Estimates& estimates,
             std::span<const JobId> waiting, Time now);

    [[nodiscard]] SizedJob of(JobId id) const;

    /// For a job that has slots: its time there, beside its neighbours.
    [[nodiscard]] Seconds time_left_of(JobId id) const;

    /// The length of the chain of jobs that wait for it.
    [[nodiscard]] Seconds tail_of(JobId id) const;

private:
    const JobStates* job_states_;
    const Estimates* estimates_;
    Time now_;
    Seconds typical_;
};

}  // namespace berth
