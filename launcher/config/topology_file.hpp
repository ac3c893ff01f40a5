// The switches above each node, from Slurm's topology.conf or from a table with a `node` column
// followed by one for each level upwards (switch, rack).
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "policies/cluster/cluster.hpp"

namespace berth::launcher {

class TopologyFile {
public:
    /// Throws InputError.
    explicit TopologyFile(const std::filesystem::path& path);

    /// The file may list other nodes too, but it is an InputError if it lacks one of these.
    void apply_to(Cluster& cluster) const;

private:
    void read_slurm(std::string_view text);
    void read_table(std::string_view text);

    std::string file_;
    std::vector<std::vector<std::string>> paths_;  ///< Upwards. Of Slurm's, only the first switch.
    std::map<std::string, std::size_t> path_of_node_;      ///< By short host name.
    std::map<std::string, std::size_t> parent_of_switch_;  ///< A place in `paths_`.
};

}  // namespace berth::launcher
