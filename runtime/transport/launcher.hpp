#pragma once

#include <optional>

#include "base/environment.hpp"

namespace berth::runtime {

/// This process's rank, if mpirun, srun or their like started it. Known without starting MPI.
[[nodiscard]] std::optional<long long> launched_rank(const Environment& environment);

/// Whether to start MPI. Throws InputError for a launch in which MPI_Init would fail obscurely.
[[nodiscard]] bool needs_mpi(const Environment& environment);

/// If all the processes are on one node, and the user has chosen no transport in the environment,
/// has Open MPI use shared memory without probing for network cards, which takes a fifth of a
/// second. Call before any thread is started.
void skip_network_probes_on_one_node(const Environment& environment);

/// MPICH's launcher, which exits with 0 whatever its ranks do once it has passed on a signal.
[[nodiscard]] bool is_under_hydra(const Environment& environment);

/// Throws InputError if MPI has found fewer processes than the launcher started. A library that
/// does not speak the launcher's protocol takes each process for a world of its own.
void require_launchers_world(const Environment& environment, std::size_t world_size);

}  // namespace berth::runtime
