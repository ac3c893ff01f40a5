// A cluster and the jobs to put through it, from whichever source.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launcher/input/history.hpp"
#include "launcher/input/job_fit.hpp"
#include "policies/cluster/profile.hpp"
#include "policies/simulation/simulator.hpp"

namespace berth {

struct SimulatedHardware {
    Cluster cluster;
    Scores scores;
    LinkCosts link_costs;

    [[nodiscard]] static SimulatedHardware from(const Profile& profile);
    [[nodiscard]] std::vector<std::string> classes() const;
};

struct Workload {
    std::vector<SimulatedJob> jobs;  ///< In order of submission.
    std::vector<std::string> names;
    std::vector<std::string> kind_names;
};

/// Each job needs an estimate, from the file or from `history`, and takes just that long.
[[nodiscard]] Workload workload_of(const JobFile& file, const History& history, JobFitter& fitter);

}  // namespace berth
