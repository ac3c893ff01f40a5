#include "analysis/replay/scenario.hpp"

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

}  // namespace berth::analysis
