// How a job's own mpirun reaches its other nodes without ssh. berth starts a relay on each of them
// as it would a rank, with the job's cores, GPUs and environment, and mpirun is given the same
// program as its remote shell. That leaves mpirun's command in a folder of the run, where the
// node's relay finds it. So no port is open, the folder's permissions say who may run a command,
// and whatever is started has a supervisor.
#pragma once

#include <string>
#include <vector>

namespace berth::runtime::relay {

inline constexpr const char* program = "berth-relay";

inline constexpr const char* folder_variable = "BERTH_RELAY_FOLDER";
inline constexpr const char* hosts_variable = "BERTH_RELAY_HOSTS";  ///< As in "node1:4,node2:4".

/// Runs what is sent to this node, until the lead has ended.
inline constexpr const char* serve = "--serve";

/// Serves likewise while it runs the rest of its arguments, passes signals on to that command, and
/// ends as it does.
inline constexpr const char* lead = "--lead";

/// For a lead whose command gets its signals anyway, as one of the group.
inline constexpr const char* lead_group = "--lead-group";

/// The arguments start with one of the three options above, or else are ssh's: a host and a
/// command. Returns the exit status.
[[nodiscard]] int run(const std::vector<std::string>& arguments);

}  // namespace berth::runtime::relay
