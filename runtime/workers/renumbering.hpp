// A leg of a run numbers its jobs, slots, meters and pools from 0, as if it were the only one. In
// the record they follow those of the earlier legs, and a job that was there before keeps its id.
#pragma once

#include <string>
#include <unordered_map>

#include "record/state/run_state.hpp"

namespace berth::runtime {

class Renumbering {
public:
    explicit Renumbering(const record::RunState& past = {});

    /// Of the leg's next job. Returns whether it is new to the record.
    bool add_job(const std::string& name);

    /// The leg's own ranges that are ranges in the record too.
    [[nodiscard]] std::vector<JobRange> unbroken_parts(JobRange jobs) const;

    void apply(record::Row& row) const;

private:
    LegId leg_;
    std::size_t slots_before_;
    std::size_t meters_before_;
    std::size_t pools_before_;
    std::size_t job_count_;
    std::unordered_map<std::string, JobId> earlier_jobs_;
    IdVector<JobId, JobId> jobs_;
    std::vector<std::size_t> breaks_;  ///< The jobs that do not follow the one before.
};

}  // namespace berth::runtime
