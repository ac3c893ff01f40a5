#include "launcher/input/job_fit.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "launcher/input/suggest.hpp"
#include "launcher/output/words.hpp"
#include "policies/placement/packed.hpp"
#include "runtime/base/text.hpp"
#include "runtime/jobs/contract.hpp"

namespace berth {
namespace {

ClassId class_of(const JobEntry& entry, const std::vector<std::string>& classes) {
    const auto found = std::ranges::find(classes, lower_case(entry.job_class), lower_case);
    if (found == classes.end()) {
        entry.class_where.reject(
            fmt::format("job {} has class {}, for which there are no scores; {}",
                        in_quotes(entry.name), in_quotes(entry.job_class),
                        suggest(entry.job_class, Words(classes.begin(), classes.end()))));
    }
    return id_at<ClassId>(static_cast<std::size_t>(found - classes.begin()));
}

[[noreturn]] void reject_misfit(const JobEntry& entry, const std::string& device,
                                const Demand& demand, const Cluster& cluster) {
    std::vector<std::size_t> on_node;
    std::size_t in_pool = 0;
    for (const Slots& slots : FreeSlots(cluster).in(demand.pool)) {
        in_pool += on_node.emplace_back(slots.size());
    }

    if (in_pool == 0) {
        const std::string memory =
            entry.memory_bytes > 0 ? " with " + gigabytes(entry.memory_bytes) : "";
        entry.reject(
            fmt::format("needs device {}{}, but this run has {}; change its device or memory, or "
                        "run it elsewhere",
                        in_quotes(device), memory, describe_devices(cluster)));
    }
    if (in_pool < demand.ranks) {
        const bool is_gpu = !names_device(device, "cpu");
        entry.reject(fmt::format(
            "needs {}, but this run has {} that it can use; lower ranks, or {}",
            counted(demand.ranks, "slot"), in_pool,
            is_gpu ? "ask for more GPUs" : "make more slots with mpirun -n or --slots-per-node"));
    }
    entry.reject(
        fmt::format("needs {} spread evenly over nodes, but the nodes have {}; change ranks, or "
                    "set shape = \"any\"",
                    counted(demand.ranks, "slot"), fmt::join(on_node, ", ")));
}

void require_workload(const JobEntry& entry, bool on_gpu) {
    if (!entry.is_built_in || exists(workload_program(on_gpu))) return;
    entry.reject(fmt::format("is a built-in workload, but {} is missing; {}",
                             workload_program(on_gpu).string(),
                             on_gpu ? "build berth with the CUDA toolkit and NCCL, or hide the "
                                      "GPUs with CUDA_VISIBLE_DEVICES=-1"
                                    : "keep it in the same folder as berth"));
}

}  // namespace

std::vector<JobRequest> fit_jobs(const JobFile& file, const std::vector<std::string>& classes,
                                 Cluster& cluster) {
    const std::string default_device = cluster.has_gpus() ? "gpu" : "cpu";
    std::map<std::pair<std::string, std::uint64_t>, PoolId> pools;
    std::vector<JobRequest> requests;
    for (const JobEntry& entry : file.entries) {
        const std::string device = entry.device.value_or(default_device);
        const auto [pool, is_new] = pools.try_emplace({device, entry.memory_bytes});
        if (is_new) pool->second = cluster.pools.add(cluster.pool_of(device, entry.memory_bytes));

        JobRequest request = entry.request;
        request.job_class = class_of(entry, classes);
        request.demand.pool = pool->second;
        const std::optional<Slots> slots = pack(FreeSlots(cluster), request.demand);
        if (!slots) reject_misfit(entry, device, request.demand, cluster);
        require_workload(entry, cluster.slots[slots->front()].gpu.has_value());
        requests.insert(requests.end(), entry.members.size(), request);
    }
    return requests;
}

}  // namespace berth
