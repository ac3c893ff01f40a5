// A cluster and the jobs to put through it, from whichever source.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policies/cluster/profile.hpp"
#include "policies/simulation/simulator.hpp"

namespace berth::analysis {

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

}  // namespace berth::analysis
