// The options that mean the same to several commands.
#pragma once

#include <optional>

#include "launcher/commands/command_line.hpp"
#include "policies/scheduling/policy.hpp"

namespace berth::launcher {

inline constexpr Option slots_option{
    "slots-per-node", "N",
    "on nodes without GPUs (default: one for each MPI rank, or for each core with no launcher)"};
inline constexpr Option topology_option{
    "topology", "FILE", "the switches above the nodes, as Slurm's topology.conf or a table"};
inline constexpr Option history_option{
    "history", "DIR", "an earlier run, to learn how long jobs take from; may be given many times"};
inline constexpr Option bins_option{
    "pal-bins", "HOW",
    "two (the default) or silhouette: how pal and pm-first bin scores that have no bins"};
inline constexpr Option seed_option{"seed", "N", "decides every random choice (default 0)"};

[[nodiscard]] inline std::optional<int> slots_per_node_in(const CommandLine& line) {
    constexpr int most = 1024;
    return line.whole_number(slots_option.name, 1, most);
}

/// All but its placement, order and history.
[[nodiscard]] inline Policy policy_in(const CommandLine& line) {
    return {.locality_penalty = line.number("locality-penalty", 1, highest_locality_penalty),
            .restart_cost = line.duration("restart-cost", 0),
            .bin_count = line.one_of(bins_option.name, {"two", "silhouette"}) == "silhouette"
                             ? BinCount::silhouette
                             : BinCount::two,
            .seed = static_cast<std::uint64_t>(
                line.whole_number(seed_option.name, 0, INT32_MAX).value_or(0))};
}

}  // namespace berth::launcher
