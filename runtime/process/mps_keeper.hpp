// A keeper is a supervisor that runs a private daemon of NVIDIA's Multi-Process Service for one
// GPU. It does all the waiting for that daemon, and ends it when its worker hangs up or dies.
#pragma once

#include <string>
#include <tuple>

#include "runtime/process/channel.hpp"
#include "runtime/process/launch.hpp"

namespace berth::runtime {

/// The keeper's one answer to KeepMps. Its channel closes if the daemon ends later.
struct MpsStarted {
    std::string pipe_folder;  ///< Empty if there is no daemon.
    std::string failure;      ///< Why not; empty if MPS is not installed.

    static auto fields(auto& self) { return std::tie(self.pipe_folder, self.failure); }
};

/// Tells the keeper of a client, which may outlive the worker by its grace.
struct MpsClient {
    Seconds grace = 0;

    static auto fields(auto& self) { return std::tie(self.grace); }
};

/// Returns once the daemon, its server and its folder are gone. Requires a subreaper.
void keep_mps(const Channel& worker, const KeepMps& command);

}  // namespace berth::runtime
