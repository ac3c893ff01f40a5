#include "analysis/replay/scenario.hpp"

#include <fmt/format.h>

#include "policies/placement/packed.hpp"

namespace berth::analysis {

SimulatedHardware SimulatedHardware::from(const Profile& profile) {
    Cluster cluster = cluster_of(profile);
    Scores scores =
        scores_from_profile(profile, match_profile(profile, cluster), equal_scores(cluster));
    return {std::move(cluster), std::move(scores), profile.link_costs};
}

std::vector<std::string> SimulatedHardware::classes() const {
    return class_names(scores);
}

std::string class_of_sweep(std::string_view job_class, std::string_view sweep) {
    return fmt::format("{}\n{}", job_class, sweep);
}

std::string_view class_without_sweep(std::string_view job_class) {
    return job_class.substr(0, job_class.find('\n'));
}

bool FitCheck::fits(Demand demand) {
    demand = demand.as_whole();
    if (fitting_.contains(demand)) return true;
    if (!pack(empty_, demand)) return false;
    fitting_.insert(demand);
    return true;
}

}  // namespace berth::analysis
