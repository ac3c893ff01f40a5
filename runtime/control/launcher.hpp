#pragma once

#include <optional>

#include "runtime/base/environment.hpp"

namespace berth {

/// This process's rank, if mpirun, srun or their like started it. Known without starting MPI.
[[nodiscard]] std::optional<long long> launched_rank(const Environment& environment);

/// Whether to start MPI. Throws InputError for a launch in which MPI_Init would fail obscurely.
[[nodiscard]] bool needs_mpi(const Environment& environment);

}  // namespace berth
