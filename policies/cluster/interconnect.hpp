// How far apart slots are. They form nested groups, one kind of group to a level:
//   0  an island: slots joined by NVLink, or else in one NUMA domain
//   1  a node
//   2  the nodes under one switch; all of them, where no switches are known
//   3+ the levels above that, up to the whole cluster
// A job's collectives run at the speed of the lowest level that holds all of its slots.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "policies/cluster/cluster.hpp"

namespace berth {

inline constexpr std::size_t island_level = 0;
inline constexpr std::size_t node_level = 1;
inline constexpr std::size_t network_level = 2;
inline constexpr std::size_t most_levels = 10;

/// PAL's figure for a job that spans nodes (Jain et al., SC24, arXiv 2408.11919).
inline constexpr double default_locality_penalty = 1.7;
inline constexpr double highest_locality_penalty = 1000;

/// For the levels that were measured: a collective's time there over its time within an island.
using LinkCosts = std::map<std::size_t, double>;

/// What a job at that level has to cross: "islands", "nodes", "switches", "racks", "level5".
[[nodiscard]] std::string crossing_at(std::size_t level);

class Interconnect {
public:
    explicit Interconnect(const Cluster& cluster, const LinkCosts& measured = {});

    [[nodiscard]] std::size_t levels() const { return groups_.size(); }
    [[nodiscard]] std::uint32_t group(std::size_t level, SlotId slot) const {
        return groups_[level][slot];
    }

    /// The lowest level that holds all the slots. Requires at least one slot.
    [[nodiscard]] std::size_t level_of(const Slots& slots) const;

    /// A job that spends a share f of its time in collectives is slowed by 1 + f x (cost - 1).
    /// `locality_penalty` is that figure at the network level, which fixes f.
    [[nodiscard]] double penalty(std::size_t level, double locality_penalty) const {
        return 1 + (locality_penalty - 1) * reach_[level];
    }

    /// The locality penalty of a job that was seen to spend `share` of its time in collectives.
    [[nodiscard]] double penalty_from_share(double share, std::size_t level_seen) const;

    /// The locality penalty of a job that has not been seen yet: PAL's, unless the network's cost
    /// rules that out.
    [[nodiscard]] double typical_penalty() const { return typical_penalty_; }

private:
    std::vector<IdVector<SlotId, std::uint32_t>> groups_;
    std::vector<double> costs_;
    std::vector<double> reach_;  ///< Each level's (cost - 1) over the network level's.
    double typical_penalty_ = default_locality_penalty;
};

}  // namespace berth
