#include "runtime/jobs/scrub.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::runtime {
namespace {

bool matches_any(std::string_view name, const auto& patterns) {
    return std::ranges::any_of(patterns, [&](std::string_view pattern) {
        return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                                      : name == pattern;
    });
}

bool belongs_to_a_launcher(std::string_view name) {
    static const auto theirs = split(
        "OMPI_* PMIX_* PMI_* PRTE_* HYDI_* PALS_* SLURM_* SLURMD_* JSM_* MV2_COMM_WORLD_* "
        "MPI_LOCAL* PET_* TORCHELASTIC_* BERTH_* RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE "
        "GROUP_RANK GROUP_WORLD_SIZE ROLE_NAME ROLE_RANK ROLE_WORLD_SIZE NODE_RANK CROSS_RANK "
        "CROSS_SIZE LOCAL_SIZE "
        // Other HYDRA_ names belong to the Python configuration tool.
        "HYDRA_BOOTSTRAP* HYDRA_LAUNCHER* HYDRA_HOST_FILE HYDRA_RMK HYDRA_BINDING "
        "I_MPI_HYDRA_BOOTSTRAP* I_MPI_HYDRA_HOST_FILE MPIR_CVAR_CH3_INTERFACE_HOSTNAME");
    static const auto harmless = split(
        "OMPI_ALLOW_RUN_AS_ROOT* SLURM_CONF SLURM_SUBMIT_DIR SLURM_CLUSTER_NAME SLURM_TMPDIR "
        "BERTH_PEER_TIMEOUT");
    return matches_any(name, theirs) && !matches_any(name, harmless);
}

}  // namespace

bool is_kept(std::string_view name, const std::vector<std::string>& kept) {
    return matches_any(name, kept);
}

Environment scrubbed(const Environment& inherited, const std::vector<std::string>& kept) {
    Environment environment;
    for (const auto& entry : inherited) {
        if (!belongs_to_a_launcher(entry.first) || is_kept(entry.first, kept)) {
            environment.insert(environment.end(), entry);
        }
    }
    if (const auto allocation = lookup(inherited, "SLURM_JOB_ID")) {
        environment["BERTH_ALLOCATION_ID"] = *allocation;
    }
    return environment;
}

}  // namespace berth::runtime
