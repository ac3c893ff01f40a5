#include "runtime/jobs/tenancy.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "runtime/devices/visible_gpus.hpp"
#include "runtime/jobs/scrub.hpp"

namespace berth::runtime {
namespace {

/// JAX refuses to start with both names set, and its older releases know only the first.
constexpr const char* jax_fraction = "XLA_PYTHON_CLIENT_MEM_FRACTION";
constexpr const char* newer_jax_fraction = "XLA_CLIENT_MEM_FRACTION";

/// A rank's part of the memory of each of its process's GPUs.
struct MemoryShare {
    double fraction = 1;
    std::uint64_t bytes = 0;  ///< 0 if unknown.
};

MemoryShare memory_share(const Demand& demand, const Cluster& cluster, const Slots& slots) {
    std::vector<std::uint64_t> sizes;
    for (const SlotId slot : slots) {
        if (const auto& gpu = cluster.slots[slot].gpu) sizes.push_back(gpu->memory_bytes);
    }
    const auto [smallest, largest] = std::ranges::minmax(sizes);
    if (demand.gpu_bytes == 0) {
        return {demand.fraction,
                static_cast<std::uint64_t>(demand.fraction * static_cast<double>(smallest))};
    }
    return {largest > 0 ? demand.gpu_bytes / static_cast<double>(largest) : demand.fraction,
            static_cast<std::uint64_t>(demand.gpu_bytes)};
}

/// A daemon serves one GPU, so a gang cannot be its client. And a client that is stopped in
/// mid-kernel can break the others, so no job is one that berth stops as a matter of course.
bool suits_mps(const JobSpec& job, const Demand& demand) {
    const JobTemplate& given = *job.job_template;
    return given.may_use_mps && demand.is_fractional() && demand.slots == 1 && !job.is_numbered &&
           !given.env.contains(cuda_devices) && !given.env.contains("CUDA_MPS_PIPE_DIRECTORY");
}

}  // namespace

Tenancy tenancy_of(const JobSpec& job, const JobRequest& request, const Cluster& cluster,
                   const Slots& slots) {
    const auto can_be_shared = [&](SlotId slot) { return cluster.slots[slot].can_be_shared(); };
    if ((!request.demand.shares && !request.demand.is_fractional()) ||
        std::ranges::none_of(slots, can_be_shared)) {
        return {};
    }
    return {.may_have_neighbours = true,
            .reports_use = request.demand.shares,
            .may_use_mps = suits_mps(job, request.demand),
            .reserved_bytes = static_cast<std::uint64_t>(request.demand.gpu_bytes)};
}

std::vector<Variable> share_variables(const JobTemplate& job, const Demand& demand,
                                      const Cluster& cluster, const Slots& slots) {
    std::vector<Variable> variables;
    if (demand.is_fractional()) {
        variables.push_back({"BERTH_GPU_FRACTION", fmt::format("{:g}", demand.fraction)});
    }
    if (!cluster.slots[slots.front()].gpu) return variables;

    const auto is_the_users = [&](const char* name) {
        return job.env.contains(name) || is_kept(name, job.keep_env);
    };
    const auto offer = [&](const char* name, const auto& value) {
        if (!is_the_users(name)) variables.push_back({name, fmt::to_string(value)});
    };
    // Pools that were taken whole would leave no room for their owners' CUDA contexts.
    offer("XLA_PYTHON_CLIENT_PREALLOCATE", "false");
    offer("TF_FORCE_GPU_ALLOW_GROWTH", "true");
    if (!demand.is_fractional() && demand.gpu_bytes == 0) return variables;

    const MemoryShare share = memory_share(demand, cluster, slots);
    if (is_the_users(newer_jax_fraction)) {
        if (!is_the_users(jax_fraction)) variables.push_back({jax_fraction});
    } else {
        variables.push_back({newer_jax_fraction});
        offer(jax_fraction, fmt::format("{:.4g}", share.fraction));
    }
    if (share.bytes > 0) {
        variables.push_back({"BERTH_GPU_MEMORY", std::to_string(share.bytes)});
        offer("TF_PER_DEVICE_MEMORY_LIMIT_MB", std::max<std::uint64_t>(share.bytes >> 20U, 1));
    }
    return variables;
}

}  // namespace berth::runtime
