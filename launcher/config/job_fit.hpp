// Checks jobs against the hardware that a run holds, or that a simulation is given.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "launcher/config/job_file.hpp"
#include "policies/cluster/layout.hpp"
#include "policies/placement/free_slots.hpp"

namespace berth::launcher {

class JobFitter {
public:
    /// A class's id is its place in `classes`. The pools that jobs need are added to `cluster`.
    JobFitter(std::vector<std::string> classes, Cluster& cluster);

    /// The entry's request, with its class and pool. Throws InputError if it could never start.
    [[nodiscard]] JobRequest fit(const JobEntry& entry);

    /// A request for each job of the entry, or of the file.
    [[nodiscard]] std::vector<JobRequest> fit(const JobFile& file, const JobEntry& entry);
    [[nodiscard]] std::vector<JobRequest> fit(const JobFile& file);

    /// The same request for those of its slots that are also in `kind`, if they can hold it.
    [[nodiscard]] std::optional<JobRequest> narrowed(JobRequest request, const Pool& kind);

private:
    [[nodiscard]] PoolId id_of(const Pool& pool);
    [[nodiscard]] const FreeSlots& empty_cluster();
    [[nodiscard]] bool could_start(const Demand& demand);

    /// Takes those slots out of the demand's pool.
    [[nodiscard]] bool fits_without(const Slots& unfit, Demand& demand);

    [[nodiscard]] ClassId class_of(const JobEntry& entry) const;
    [[nodiscard]] PoolId pool_of(const std::string& device, std::uint64_t memory_bytes);

    std::vector<std::string> classes_;
    Cluster* cluster_;
    std::string default_device_;
    Slots mig_devices_;
    Slots without_built_ins_;
    std::map<std::pair<std::string, std::uint64_t>, PoolId> pools_;
    std::optional<FreeSlots> empty_cluster_;
};

/// What the file's jobs with device = "cpu" would want of nodes that have GPUs.
[[nodiscard]] std::vector<CpuJobs> cpu_jobs_in(const JobFile& file);

/// Throws InputError if a built-in job's program for its kind of slot is missing.
void require_workload(const JobEntry& entry, const JobRequest& request, const Cluster& cluster);

}  // namespace berth::launcher
