#include "runtime/control/launcher.hpp"

#include "runtime/base/errors.hpp"
#include "runtime/base/text.hpp"

namespace berth {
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

}  // namespace berth
