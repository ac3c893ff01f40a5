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
    std::vector<double> bins;    ///< One for each class, or none; 0 for a class without bins.
    std::vector<double> noise;   ///< For each class, the standard deviation of one measurement.
    std::string device;
    std::uint64_t memory_bytes = 0;
    Bytes node_ram_bytes = unlimited_bytes;
    std::optional<int> island;
    std::vector<std::string> switches;  ///< From the node's own switch upwards.
    std::size_t line = 0;               ///< The row's line in the profile's file.
};

struct Profile {
    std::vector<std::string> classes;
    std::vector<ProfileRow> rows;
    LinkCosts link_costs;
};

/// For each slot, a pointer to its row in the profile, or null.
using ProfileMatch = IdVector<SlotId, const ProfileRow*>;

/// Matches slots to rows by UUID, or else by node and slot number. A node goes by its name, with or
/// without its domain, or else by its place in the allocation, from 0.
[[nodiscard]] ProfileMatch match_profile(const Profile& profile, const Cluster& cluster);

/// A slot without a row gets its `probed` score, scaled by how the other slots' rows compare with
/// their probes. Where the profile lacks one of the probed classes, the mean of its own stands in.
[[nodiscard]] Scores scores_from_profile(const Profile& profile, const ProfileMatch& match,
                                         const Scores& probed);

/// Gives slots the islands, and nodes the switches, that their rows name.
void adopt_layout(const ProfileMatch& match, Cluster& cluster);

/// The cluster that a profile describes, without pools. A slot with no device is a GPU.
[[nodiscard]] Cluster cluster_of(const Profile& profile);

/// The host's name in lower case, without its domain.
[[nodiscard]] std::string short_host_name(const std::string& host);

}  // namespace berth
