// A cluster and the jobs to put through it, from whichever source.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "policies/cluster/profile.hpp"
#include "policies/placement/free_slots.hpp"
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

/// The name of the class that a sweep with learnt speeds has to itself, and the way back.
[[nodiscard]] std::string class_of_sweep(std::string_view job_class, std::string_view sweep);
[[nodiscard]] std::string_view class_without_sweep(std::string_view job_class);

/// Whether demands could start on a cluster that is empty, which must outlive this.
class FitCheck {
public:
    explicit FitCheck(const Cluster& cluster) : empty_(cluster) {}

    [[nodiscard]] bool fits(Demand demand);

private:
    FreeSlots empty_;
    std::set<Demand> fitting_;
};

}  // namespace berth::analysis
