// Which jobs share a row of results.
#pragma once

#include <string>
#include <vector>

#include "analysis/results/members.hpp"
#include "analysis/results/parameters.hpp"

namespace berth::analysis {

struct Group {
    Parameters parameters;  ///< Those that the members share.
    std::vector<Member> members;
};

struct Grouping {
    std::vector<Group> groups;  ///< In the order of their first members.
    bool has_repeats = false;   ///< A group has the same job from several runs.
    bool keeps_runs_apart = false;
};

/// Jobs share a group if they are of one sweep and differ only in the parameters in `over`. They
/// may be of several runs, unless those runs finished the same job with different code or
/// settings: such runs are experiments to compare, and not more seeds of one. With nothing in
/// `over`, each job is a group.
///
/// Throws InputError for a name that is no parameter.
[[nodiscard]] Grouping group_over(const std::vector<std::string>& over,
                                  const std::vector<Member>& members);

}  // namespace berth::analysis
