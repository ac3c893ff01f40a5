#include "runtime/transport/launcher.hpp"

#include <algorithm>
#include <cstdlib>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "runtime/transport/mpi_transport.hpp"

namespace berth::runtime {
namespace {

std::optional<long long> number_in(const Environment& environment, const std::string& name) {
    return to_integer(lookup(environment, name).value_or(""));
}

std::optional<long long> mpi_rank(const Environment& environment) {
    for (const char* name : {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK"}) {
        if (const auto rank = number_in(environment, name)) return rank;
    }
    return std::nullopt;
}

bool is_one_of_sruns_tasks(const Environment& environment) {
    return number_in(environment, "SLURM_STEP_NUM_TASKS").value_or(1) > 1;
}

}  // namespace

std::optional<long long> launched_rank(const Environment& environment) {
    if (const auto rank = mpi_rank(environment)) return rank;
    return is_one_of_sruns_tasks(environment) ? number_in(environment, "SLURM_PROCID")
                                              : std::nullopt;
}

bool needs_mpi(const Environment& environment) {
    if (mpi_rank(environment)) return true;
    if (is_one_of_sruns_tasks(environment)) {
        throw InputError(
            "srun started several tasks but gave them no way to find each other; use srun "
            "--mpi=pmix, or mpirun");
    }
    return false;
}

void skip_network_probes_on_one_node(const Environment& environment) {
    const auto size = number_in(environment, "OMPI_COMM_WORLD_SIZE");
    if (!size || size != number_in(environment, "OMPI_COMM_WORLD_LOCAL_SIZE")) return;
    for (const char* name : {"OMPI_MCA_pml", "OMPI_MCA_btl", "OMPI_MCA_mtl"}) {
        if (environment.contains(name)) return;
    }
    setenv("OMPI_MCA_pml", "ob1", 1);
    setenv("OMPI_MCA_btl", "self,vader", 1);  // Open MPI 5 takes "vader" for its "sm"
}

bool is_under_hydra(const Environment& environment) {
    return environment.contains("MPI_LOCALNRANKS") && environment.contains("PMI_RANK");
}

void require_launchers_world(const Environment& environment, std::size_t world_size) {
    long long started = launched_rank(environment).value_or(0) + 1;
    // The innermost launcher's comes first, as mpirun starts its daemons with srun.
    for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
        if (const auto size = number_in(environment, name)) {
            started = std::max(started, *size);
            break;
        }
    }
    if (world_size > 1 || started <= 1) return;
    throw InputError(fmt::format(
        "the launcher started several processes, but {} finds this one alone; use the mpirun of "
        "that library, or srun --mpi=pmix (for MPICH and its like, --mpi=pmi2)",
        mpi_library()));
}

}  // namespace berth::runtime
