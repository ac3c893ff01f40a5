// The part of the job contract for a rank that may have neighbours on its slots.
#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "policies/cluster/cluster.hpp"
#include "runtime/jobs/job_spec.hpp"
#include "runtime/jobs/variable.hpp"

namespace berth::runtime {

/// Some of one slot's cores. Only the slot's node knows which threads make a core.
struct CorePart {
    CpuList slot_cpus;
    std::vector<int> cores;  ///< By their places among the slot's.

    static auto fields(auto& self) { return std::tie(self.slot_cpus, self.cores); }
};

/// What a rank's worker must know of its neighbours.
struct Tenancy {
    bool may_have_neighbours = false;
    bool reports_use = false;  ///< The scheduler wants the rank's use of CPU time and memory.
    bool may_use_mps = false;
    std::uint64_t reserved_bytes = 0;  ///< Of its GPU's memory.
    std::vector<CorePart> core_parts;  ///< If not empty, the rank is bound to just these.

    static auto fields(auto& self) {
        return std::tie(self.may_have_neighbours, self.reports_use, self.may_use_mps,
                        self.reserved_bytes, self.core_parts);
    }
};

/// The tenancy, without its cores, of a process of that job on those slots.
[[nodiscard]] Tenancy tenancy_of(const JobSpec& job, const JobRequest& request,
                                 const Cluster& cluster, const Slots& slots);

/// The variables that tell a process with neighbours its share. The job's own `env` and `keep_env`
/// are respected.
[[nodiscard]] std::vector<Variable> share_variables(const JobTemplate& job, const Demand& demand,
                                                    const Cluster& cluster, const Slots& slots);

}  // namespace berth::runtime
