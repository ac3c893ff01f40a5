// Scores that were measured earlier, and how they map onto the slots that a run holds now.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policies/cluster/scores.hpp"

namespace berth {

struct ProfileRow {
    std::string node;
    int slot = 0;
    std::string uuid;
    std::vector<double> scores;  ///< One for each of the profile's classes.
};

struct Profile {
    std::vector<std::string> classes;
    std::vector<ProfileRow> rows;
};

/// Each slot's row, or null. They point into the profile.
using ProfileMatch = IdVector<SlotId, const ProfileRow*>;

/// By UUID, or else by node and slot number. A node goes by its name, with or without its domain,
/// or else by its place in the allocation, from 0.
[[nodiscard]] ProfileMatch match_profile(const Profile& profile, const Cluster& cluster);

/// A slot without a row gets its `probed` score, scaled by how the other slots' rows compare with
/// their probes. Where the profile lacks one of the probed classes, the mean of its own stands in.
[[nodiscard]] Scores scores_from_profile(const Profile& profile, const ProfileMatch& match,
                                         const Scores& probed);

}  // namespace berth
