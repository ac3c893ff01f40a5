// Scores that were measured earlier, and how they map onto the slots that a run holds now.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "policies/cluster/interconnect.hpp"
#include "policies/cluster/scores.hpp"

namespace berth {

struct ProfileRow {
    std::string node;
    int slot = 0;
    std::string uuid;
    std::vector<double> scores;  ///< One for each of the profile's classes.
    std::vector<double> bins;    ///< The same, or none; 0 for a class that has no bins.
    std::vector<double> noise;   ///< The same: the standard deviation of one measurement.
    std::string device;
    std::uint64_t memory_bytes = 0;
    std::optional<int> island;
    std::vector<std::string> switches;  ///< From its node's own upwards.
    std::size_t line = 0;               ///< In its file.
};

struct Profile {
    std::vector<std::string> classes;
    std::vector<ProfileRow> rows;
    LinkCosts link_costs;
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

/// Gives slots the islands, and nodes the switches, that their rows name.
void adopt_layout(const ProfileMatch& match, Cluster& cluster);

/// The cluster that a profile describes, without pools. A slot with no device is a GPU.
[[nodiscard]] Cluster cluster_of(const Profile& profile);

/// In lower case and without its domain.
[[nodiscard]] std::string short_host_name(const std::string& host);

}  // namespace berth
