// A ranked table of what the jobs of some runs achieved. docs/results.md gives its rules.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "analysis/results/grouping.hpp"
#include "analysis/results/query.hpp"

namespace berth::analysis {

struct ResultRow {
    Group group;
    std::size_t rank = 0;  ///< From 1, and the same for equal means; 0 if it is not ranked.

    std::size_t n = 0;  ///< The members that count.
    double mean = unknown;
    double sd = unknown;        ///< The sample's, so unknown for one value.
    std::vector<double> shown;  ///< For each of the query's `shown`, its mean over those members.

    std::map<std::string_view, std::size_t> unfinished;  ///< Of those members, by state.
    std::map<std::string_view, std::size_t> left_out;    ///< The other members, by reason.
    double so_far = unknown;  ///< The mean of those that are left out as unfinished.

    double energy_kwh = unknown;  ///< Of all its members, since those left out drew it too.
    EnergySource energy_source{};
    std::vector<std::string> code;  ///< The versions that the members that count ran.

    /// The sweep's name; or the job's, if it is in none or is a trial by itself.
    [[nodiscard]] const std::string& name() const;

    /// The paths of the runs that its members are from.
    [[nodiscard]] std::vector<std::string> runs() const;
};

/// It points into the runs that it was made from.
struct Results {
    ResultsQuery query;  ///< With what was left open filled in.
    bool is_decided_by_study = false;
    bool has_many_runs = false;
    bool has_mixed_code = false;

    std::vector<ResultRow> rows;      ///< Best first. With no goal, every row, as it was queued.
    std::vector<ResultRow> unranked;  ///< Those in which no member counts.
    std::vector<std::string> notes;   ///< Whatever a reader must know before trusting the table.
    std::string hint;                 ///< How to rank it, if it is not ranked.
};

/// With no goal, at most `most_metrics` are shown unasked. Throws InputError for a metric or a
/// parameter that no job has.
[[nodiscard]] Results results_of(std::span<const RunCosts> runs, ResultsQuery query,
                                 std::size_t most_metrics);

/// As in "2 failed, 1 running".
[[nodiscard]] std::string describe_counts(const std::map<std::string_view, std::size_t>& counts);

}  // namespace berth::analysis
