// The jobs that a table of results compares, each with its value and how far it got.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "analysis/costs/run_costs.hpp"
#include "analysis/results/query.hpp"

namespace berth::analysis {

enum class Standing : std::uint8_t { finished, unfinished, failed };

struct Member {
    const RunCosts* run = nullptr;
    JobId id{};
    Standing standing{};
    std::string_view state;  ///< The job's, or the trial's, such as "running" or "stopped".
    std::optional<double> value;

    [[nodiscard]] const JobSummary& job() const { return run->summary.jobs[id]; }
    [[nodiscard]] bool has_finite_value() const { return value && std::isfinite(*value); }
};

/// A job with no value yet.
[[nodiscard]] Member member_of(const RunCosts& run, JobId id);

/// Whether the values of that run are its study's own results.
[[nodiscard]] bool is_decided_by_study(const RunSummary& run, const ResultsQuery& query);

/// All the jobs of each sweep in which some job has one of those metrics, so that a member that
/// failed is among them, and a job that only prepares data is not. Where no job has any, all jobs.
/// Their values are those of the query's goal.
[[nodiscard]] std::vector<Member> members_of(std::span<const RunCosts> runs,
                                             const ResultsQuery& query,
                                             const std::vector<std::string>& metrics);

}  // namespace berth::analysis
