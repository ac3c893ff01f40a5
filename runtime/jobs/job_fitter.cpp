#include "runtime/jobs/job_fitter.hpp"

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/text/words.hpp"
#include "base/errors.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "policies/placement/packed.hpp"
#include "runtime/jobs/contract.hpp"

namespace berth::runtime {
namespace {

/// Rejects a job that may have neighbours, if it reserves more than any GPU of its kind has.
void reject_reservation(const JobTemplate& job, const std::string& device, const Cluster& cluster) {
    const JobNeeds& needs = job.needs;
    if (!needs.request.demand.shares && !needs.request.demand.is_fractional()) return;
    const Pool of_its_kind = cluster.pool_of(device, 0);
    const Gpu* largest = nullptr;
    for (const SlotId slot : cluster.slots.ids()) {
        const auto& gpu = cluster.slots[slot].gpu;
        if (!gpu || !of_its_kind[slot]) continue;
        if (largest == nullptr || gpu->memory_bytes > largest->memory_bytes) largest = &*gpu;
    }
    if (largest == nullptr || largest->memory_bytes >= needs.memory_bytes) return;
    (needs.memory_where.line > 0 ? needs.memory_where : job.where)
        .reject(fmt::format("job {} reserves {} of memory, which no GPU can hold: the largest that "
                            "it may use ({}) has {}; lower its memory, or run it elsewhere",
                            in_quotes(job.name), analysis::gigabytes(needs.memory_bytes),
                            largest->name, analysis::gigabytes(largest->memory_bytes)));
}

[[noreturn]] void reject_misfit(const JobTemplate& job, const std::string& device,
                                const Demand& demand, const Cluster& cluster) {
    std::vector<std::size_t> on_node;
    std::size_t in_pool = 0;
    for (const Slots& slots : FreeSlots(cluster).in(demand.pool)) {
        in_pool += on_node.emplace_back(slots.size());
    }

    const bool is_gpu = !names_device(device, "cpu");
    if (in_pool == 0) {
        reject_reservation(job, device, cluster);
        const std::string memory = job.needs.memory_bytes > 0
                                       ? " with " + analysis::gigabytes(job.needs.memory_bytes)
                                       : "";
        job.reject(fmt::format("needs device {}{}, but the slots are {}; {}", in_quotes(device),
                               memory, analysis::describe_devices(cluster),
                               is_gpu ? "change its device or memory, or run it elsewhere"
                                      : "lower its ranks, its cpus or its memory"));
    }
    const std::size_t together = demand.slots_per_rank;
    if (const std::size_t largest = std::ranges::max(on_node); together > largest) {
        job.reject(fmt::format(
            "needs {} on one node, but the largest has {} that it can use ({}); {}",
            counted(together, "slot"), largest, analysis::describe_devices(cluster),
            job.needs_one_node ? "its launcher is kept to one node, so give its script alone"
                               : "lower its gpus_per_rank or its cpus"));
    }
    const std::string needs = counted(demand.slots, "slot") +
                              (together > 1 ? fmt::format(" ({} for each rank)", together) : "");
    if (in_pool < demand.slots) {
        const char* const for_cpus = cluster.has_gpus()
                                         ? "ask for more cores"
                                         : "make more slots with mpirun -n or --slots-per-node";
        const bool is_short_of_memory =
            std::ranges::count(cluster.pool_of(device, 0), true) >
            std::ranges::count(cluster.pool_of(device, job.needs.memory_bytes), true);
        job.reject(fmt::format(
            "needs {}, but there are {} that it can use; lower its ranks{}, or {}", needs, in_pool,
            is_short_of_memory ? " or its memory" : "", is_gpu ? "ask for more GPUs" : for_cpus));
    }
    const bool is_even = demand.shape == Shape::even;
    job.reject(fmt::format("needs {}{}, but the nodes have {}; change ranks{}", needs,
                           is_even ? " spread evenly over nodes" : "", fmt::join(on_node, ", "),
                           is_even ? ", or set shape = \"any\"" : ""));
}

/// Rejects a gang that the slots could hold only if they were all of one clique.
[[noreturn]] void reject_split_gang(const JobTemplate& job, const Demand& demand,
                                    const Cluster& cluster) {
    std::set<GpuVendor> vendors;
    for (const SlotId id : cluster.slots.ids()) {
        const auto& gpu = cluster.slots[id].gpu;
        if (gpu && cluster.pools[demand.pool][id]) vendors.insert(gpu->vendor);
    }
    if (vendors.size() == 1) {
        job.reject(fmt::format(
            "needs {} together, but the workers of a node cannot see each other's, so NCCL could "
            "not join them; ask the batch system for GPUs by node (Slurm: --gpus-per-node, without "
            "--gpus-per-task or --gpu-bind)",
            counted(demand.slots, "GPU")));
    }
    job.reject(fmt::format(
        "needs {} of one vendor, since NVIDIA's and AMD's cannot work together, but the slots are "
        "{}; lower its ranks, or ask for more GPUs of one kind",
        counted(demand.slots, "GPU"), analysis::describe_devices(cluster)));
}

/// Rejects a job that the slots could hold, if their nodes had more memory.
[[noreturn]] void reject_for_ram(const JobTemplate& job, const Demand& demand,
                                 const Cluster& cluster) {
    Bytes largest = 0;
    const std::vector<Slots> nodes = FreeSlots(cluster).in(demand.pool);
    for (const Slots& slots : nodes) {
        largest = std::max(largest, cluster.nodes[cluster.slots[slots.front()].node].ram_bytes);
    }
    const bool one_rank_fits = static_cast<Bytes>(job.needs.ram_bytes) <= largest;
    const bool could_be_uneven =
        one_rank_fits && demand.shape == Shape::even &&
        pack(FreeSlots(cluster),
             {demand.slots, Shape::any, demand.pool, demand.slots_per_rank, demand.ram_per_slot});
    job.reject(fmt::format(
        "needs {} of ram{}, but the run may use {} on {}; lower its ram{}{}, or ask for more "
        "memory "
        "(Slurm: --mem)",
        analysis::gigabytes(job.needs.ram_bytes),
        job.ranks > 1 ? fmt::format(" for each of its {} ranks", job.ranks) : "",
        analysis::gigabytes(static_cast<std::uint64_t>(largest)),
        nodes.size() == 1 ? "its node" : fmt::format("the largest of its {} nodes", nodes.size()),
        one_rank_fits ? " or its ranks" : "", could_be_uneven ? R"(, set shape = "any")" : ""));
}

/// Whether the job runs one of berth's own programs, which know no GPUs but CUDA's.
bool runs_own_program(const JobTemplate& job) {
    if (job.workload) return true;
    const auto* words = std::get_if<std::vector<Template>>(&job.command);
    return words != nullptr && !words->empty() &&
           words->front().text == beside_berth(onnx_replica_program);
}

/// A rank takes as much of a slot, or as many slots, as give it the cores that it asks for.
void widen_for_cores(const JobTemplate& job, const Cluster& cluster, Demand& demand,
                     const JobFitter::Warn& warn) {
    if (!job.cores_per_rank) return;
    int fewest = std::numeric_limits<int>::max();
    bool are_gpus = false;
    for (const SlotId slot : cluster.slots.ids()) {
        if (!cluster.pools[demand.pool][slot]) continue;
        fewest = std::min(fewest, cluster.slots[slot].cores);
        are_gpus = cluster.slots[slot].gpu.has_value();
    }
    const double for_cores = std::min(1.0, static_cast<double>(*job.cores_per_rank) / fewest);
    if (are_gpus && for_cores > demand.fraction && *job.cores_per_rank <= fewest) {
        warn(fmt::format(
            "job {} has cpus = {}, and a GPU comes with {}, so each rank holds {:.2g} of a GPU and "
            "not {}",
            in_quotes(job.name), *job.cores_per_rank,
            counted(static_cast<std::size_t>(fewest), "core"), for_cores, demand.fraction));
    }
    demand.fraction = std::max(demand.fraction, for_cores);
    const auto needed = static_cast<std::size_t>((*job.cores_per_rank - 1) / fewest) + 1;
    if (needed <= demand.slots_per_rank) return;
    if (are_gpus && job.gpus_per_rank > 0) {
        warn(fmt::format(
            "job {} has cpus = {}, and a GPU comes with {}, so each rank holds {} GPUs and uses {}",
            in_quotes(job.name), *job.cores_per_rank,
            counted(static_cast<std::size_t>(fewest), "core"), needed, demand.slots_per_rank));
    }
    demand.slots = demand.slots / demand.slots_per_rank * needed;
    demand.slots_per_rank = needed;
}

/// A build without CUDA, or a copy of berth alone, lacks the built-in workloads' program.
void require_workload(const JobTemplate& job, const Pool& pool, const Cluster& cluster) {
    const auto slot =
        id_at<SlotId>(static_cast<std::size_t>(std::ranges::find(pool, true) - pool.begin()));
    const bool on_gpu = cluster.slots[slot].gpu && job.gpus_per_rank > 0;
    if (exists(workload_program(on_gpu))) return;
    job.reject(fmt::format("is a built-in workload, but {} is missing; {}",
                           workload_program(on_gpu).string(),
                           on_gpu ? "build berth with the CUDA toolkit and NCCL, or hide the "
                                    "GPUs with CUDA_VISIBLE_DEVICES=-1"
                                  : "keep it in the same folder as berth"));
}

}  // namespace

JobFitter::JobFitter(std::vector<std::string> classes, Cluster& cluster, Warn warn,
                     Hardware hardware)
    : classes_(std::move(classes)),
      cluster_(&cluster),
      warn_(std::move(warn)),
      hardware_(hardware),
      default_device_(cluster.has_gpus() ? "gpu" : "cpu") {
    for (const SlotId id : cluster.slots.ids()) {
        const Slot& slot = cluster.slots[id];
        if (slot.gpu && slot.gpu->is_mig_device()) mig_devices_.push_back(id);
        if (!slot.runs_built_ins()) without_built_ins_.push_back(id);
    }
}

ClassId JobFitter::class_of(const JobTemplate& job) const {
    const auto found = std::ranges::find(classes_, lower_case(job.needs.job_class), lower_case);
    if (found == classes_.end()) {
        job.needs.class_where.reject(
            fmt::format("job {} has class {}, for which there are no scores; {}",
                        in_quotes(job.name), in_quotes(job.needs.job_class),
                        suggest(job.needs.job_class, Words(classes_.begin(), classes_.end()))));
    }
    return id_at<ClassId>(static_cast<std::size_t>(found - classes_.begin()));
}

PoolId JobFitter::pool_of(const std::string& device, std::uint64_t memory_bytes) {
    const auto [known, is_new] = pools_.try_emplace({device, memory_bytes});
    if (is_new) known->second = id_of(cluster_->pool_of(device, memory_bytes));
    return known->second;
}

PoolId JobFitter::id_of(const Pool& pool) {
    const std::size_t known = cluster_->pools.size();
    const PoolId id = cluster_->find_or_add(pool);
    if (index_of(id) == known) empty_cluster_.reset();
    return id;
}

const FreeSlots& JobFitter::empty_cluster() {
    return empty_cluster_ ? *empty_cluster_ : empty_cluster_.emplace(*cluster_);
}

bool JobFitter::could_start(const Demand& demand) {
    return pack(empty_cluster(), demand).has_value();
}

bool JobFitter::could_run_on(const Pool& slots, Demand demand) {
    return fits_within(slots, demand);
}

bool JobFitter::fits_within(const Pool& slots, Demand& demand) {
    Pool both;
    for (const SlotId slot : slots.ids()) {
        both.add(slots[slot] && cluster_->pools[demand.pool][slot]);
    }
    demand.pool = id_of(both);
    return could_start(demand);
}

void JobFitter::aim_at(const std::string& device, const JobTemplate& job, Demand& demand) {
    demand = job.needs.request.demand;
    demand.pool = pool_of(device, job.needs.memory_bytes);
    widen_for_cores(job, *cluster_, demand, warn_);
    if (job.needs_one_node) demand.slots_per_rank = demand.slots;
}

/// The slots are dealt out when a leg starts, so a CPU job that comes later may find too few.
void JobFitter::lend_cores_of_gpus(const JobTemplate& job, Demand& demand) {
    Demand on_gpus;
    aim_at("gpu", job, on_gpus);
    if (!could_start(on_gpus)) return;
    demand = on_gpus;
    warn_(
        "the run has set too few cores aside for a CPU job, which will use the cores of GPUs and "
        "keep those GPUs idle; --keep-open --spare-cores N sets more aside");
}

std::optional<JobRequest> JobFitter::fit_if_possible(const JobTemplate& job) try {
    return fit(job);
} catch (const InputError&) {
    return std::nullopt;
}

JobRequest JobFitter::fit(const JobTemplate& job) {
    const std::string device = job.needs.device.value_or(default_device_);
    JobRequest request = job.needs.request;
    request.job_class = class_of(job);
    Demand& demand = request.demand;
    const bool is_gang = demand.slots > 1 && job.gpus_per_rank > 0;
    aim_at(device, job, demand);
    if (job.gpus_per_rank == 0 && !job.is_replica && hardware_ == Hardware::real &&
        !could_start(demand)) {
        lend_cores_of_gpus(job, demand);
    }
    if (!could_start(demand)) {
        if (pack(empty_cluster().index(demand.pool), empty_cluster().ram(), demand)) {
            reject_split_gang(job, demand, *cluster_);
        }
        reject_misfit(job, device, demand, *cluster_);
    }
    if (is_gang && !fits_without(mig_devices_, demand)) {
        job.reject(fmt::format(
            "needs {} together, but NCCL cannot join MIG devices, and the slots are {}; give it "
            "one rank with one GPU, or ask for whole GPUs",
            counted(job.needs.request.demand.slots, "GPU"), analysis::describe_devices(*cluster_)));
    }
    if (runs_own_program(job) && job.gpus_per_rank > 0 &&
        !fits_without(without_built_ins_, demand)) {
        job.reject(fmt::format(
            "is built in, and berth's built-in workloads and replicas cannot run on AMD GPUs ({}); "
            "give it device = \"cpu\", or a command of your own",
            analysis::describe_devices(*cluster_)));
    }
    if (job.needs.slots && !fits_within(*job.needs.slots, demand)) {
        job.reject("does not fit on the slots that it is kept to");
    }
    const std::uint64_t ram_per_slot = job.needs.ram_bytes / (demand.slots / job.ranks);
    demand.ram_per_slot = static_cast<Bytes>(ram_per_slot);
    if (ram_per_slot > 0 && !could_start(demand)) reject_for_ram(job, demand, *cluster_);
    fit_sharing(job, request);
    warn_of_unheeded_memory(job);
    if (job.workload && hardware_ == Hardware::real) {
        require_workload(job, cluster_->pools[demand.pool], *cluster_);
    }
    return request;
}

/// A job that cannot have neighbours here runs without, so that one file suits every machine.
void JobFitter::fit_sharing(const JobTemplate& job, JobRequest& request) {
    Demand& demand = request.demand;
    demand.shares |= lets_jobs_share_ && demand.slots == 1 && !demand.is_fractional();
    if (!demand.shares && !demand.is_fractional()) return;
    std::size_t gpus = 0;
    std::size_t exclusive = 0;
    for (const SlotId id : cluster_->slots.ids()) {
        const Slot& slot = cluster_->slots[id];
        if (!cluster_->pools[demand.pool][id] || !slot.gpu) continue;
        ++gpus;
        if (!slot.can_be_shared()) ++exclusive;
    }
    if (demand.shares && demand.slots > 1) {
        warn_(fmt::format("job {} needs {} for its cpus, so its share has no effect",
                          in_quotes(job.name), counted(demand.slots, "slot")));
    }
    // An idle GPU says nothing of how busy a CPU job keeps that GPU's cores.
    if (demand.shares && (demand.slots > 1 || (gpus > 0 && job.gpus_per_rank == 0))) {
        demand.shares = false;
        return;
    }
    if (gpus > 0) demand.gpu_bytes = static_cast<Bytes>(job.needs.memory_bytes);
    if (exclusive > 0 && !std::exchange(has_warned_of_exclusive_, true)) {
        warn_(fmt::format(
            "exclusive-process mode keeps jobs from sharing {} of {}, so a job there has the whole "
            "GPU; an administrator can allow it with nvidia-smi -c DEFAULT",
            exclusive, counted(gpus, "GPU")));
    }
}

/// Neither is refused, so that a job file for GPU nodes also runs on a laptop, or in a simulation.
void JobFitter::warn_of_unheeded_memory(const JobTemplate& job) {
    if (job.needs.memory_bytes > 0 && !cluster_->has_gpus() &&
        !std::exchange(has_warned_of_memory_, true)) {
        warn_(
            fmt::format("job {} asks for memory, which is a GPU's, and has no effect on these CPU "
                        "slots; for host "
                        "memory, give it ram",
                        in_quotes(job.name)));
    }
    const auto is_known = [](const Node& node) { return node.ram_bytes != unlimited_bytes; };
    if (job.needs.ram_bytes > 0 && std::ranges::none_of(cluster_->nodes, is_known) &&
        !std::exchange(has_warned_of_ram_, true)) {
        warn_(
            fmt::format("job {} asks for ram, which has no effect, as the nodes' memory is not "
                        "known; give the profile a column node_ram_bytes",
                        in_quotes(job.name)));
    }
}

bool JobFitter::fits_without(const Slots& unfit, Demand& demand) {
    if (unfit.empty()) return true;
    Pool pool = cluster_->pools[demand.pool];
    for (const SlotId slot : unfit) pool[slot] = false;
    demand.pool = id_of(pool);
    return could_start(demand);
}

}  // namespace berth::runtime
