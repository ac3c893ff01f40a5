// Checks jobs against the hardware that a run holds, or that a simulation is given.
#pragma once

#include <functional>
#include <map>

#include "policies/placement/free_slots.hpp"
#include "runtime/jobs/job_spec.hpp"

namespace berth::runtime {

class JobFitter {
public:
    using Warn = std::function<void(const std::string&)>;

    /// Simulated jobs need no programs on this machine.
    enum class Hardware : std::uint8_t { real, simulated };

    /// A class's id is its place in `classes`. The pools that jobs need are added to `cluster`.
    JobFitter(std::vector<std::string> classes, Cluster& cluster, Warn warn,
              Hardware hardware = Hardware::real);

    /// Fits every later job of one whole slot as if it had `share = true`.
    void let_jobs_share() { lets_jobs_share_ = true; }

    /// The template's request, with its class and pool. Throws InputError if it could never start.
    [[nodiscard]] JobRequest fit(const JobTemplate& job);
    [[nodiscard]] std::optional<JobRequest> fit_if_possible(const JobTemplate& job);

    /// Whether a fitted demand could be met by those of its slots that are also among `slots`.
    [[nodiscard]] bool could_run_on(const Pool& slots, Demand demand);

private:
    [[nodiscard]] PoolId id_of(const Pool& pool);
    [[nodiscard]] const FreeSlots& empty_cluster();
    [[nodiscard]] bool could_start(const Demand& demand);

    /// Sets the demand's pool to the device's slots, and its size to what the job needs of them.
    void aim_at(const std::string& device, const JobTemplate& job, Demand& demand);
    void lend_cores_of_gpus(const JobTemplate& job, Demand& demand);

    /// The next two narrow the demand's pool, and return whether the job could still start.
    [[nodiscard]] bool fits_within(const Pool& slots, Demand& demand);
    [[nodiscard]] bool fits_without(const Slots& unfit, Demand& demand);

    void fit_sharing(const JobTemplate& job, JobRequest& request);
    void warn_of_unheeded_memory(const JobTemplate& job);

    [[nodiscard]] ClassId class_of(const JobTemplate& job) const;
    [[nodiscard]] PoolId pool_of(const std::string& device, std::uint64_t memory_bytes);

    std::vector<std::string> classes_;
    Cluster* cluster_;
    Warn warn_;
    Hardware hardware_;
    std::string default_device_;
    Slots mig_devices_;
    Slots without_built_ins_;
    std::map<std::pair<std::string, std::uint64_t>, PoolId> pools_;
    std::optional<FreeSlots> empty_cluster_;
    bool lets_jobs_share_ = false;
    bool has_warned_of_memory_ = false;
    bool has_warned_of_ram_ = false;
    bool has_warned_of_exclusive_ = false;
};

}  // namespace berth::runtime
