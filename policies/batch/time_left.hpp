// A forecast of how long a run's unfinished jobs will take.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "policies/scheduling/job.hpp"

namespace berth {

struct JobToForecast {
    enum class Stage : std::uint8_t { waiting, running, ended };

    Stage stage{};
    std::string_view sweep;  ///< Empty for a job of no sweep.
    std::optional<Seconds> estimate;
    /// How long a running job has run, or how long an ended one took to do all of its work.
    std::optional<Seconds> seconds_run;
    std::size_t slots = 1;
    PoolId pool{};
    std::span<const Prerequisite> after;
    std::size_t most_at_once = 0;  ///< Of the members of its sweep; 0 for any number.
};

struct RunToForecast {
    std::size_t job_count = 0;
    std::function<JobToForecast(JobId)> job;  ///< A function, so that no long queue is copied.
    /// For each slot of a pool that is in service, the job that holds it, if any does.
    std::map<PoolId, std::vector<std::optional<JobId>>> tenants;
};

struct TimeLeft {
    std::optional<Seconds> seconds;  ///< For the jobs whose length is known, if there are any.
    std::size_t untimed_jobs = 0;
};

/// How long the unfinished jobs would take if each went in turn to the first slots to come free,
/// once its sweep has room for it. A job takes as long as the members of its sweep did, or else its
/// estimate.
[[nodiscard]] TimeLeft forecast_time_left(const RunToForecast& run);

}  // namespace berth
