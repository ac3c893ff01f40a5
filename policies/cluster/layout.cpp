#include "policies/cluster/layout.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <span>

namespace berth {
namespace {

using Cores = std::vector<CpuList>;

/// Everything that the workers of one node can see between them.
struct NodeView {
    std::vector<WorkerId> workers;
    Cores cores;
    std::map<std::string, std::vector<std::pair<WorkerId, const Gpu*>>> sightings_by_uuid;

    void add(WorkerId worker, const Inventory& inventory, bool keeps_binding) {
        workers.push_back(worker);
        const bool is_bound = keeps_binding && !inventory.bound_cores.empty();
        for (const CpuList& core : is_bound ? inventory.bound_cores : inventory.cores) {
            if (std::ranges::find(cores, core) == cores.end()) cores.push_back(core);
        }
        for (const Gpu& gpu : inventory.gpus) {
            sightings_by_uuid[gpu.uuid].emplace_back(worker, &gpu);
        }
    }
};

/// Consecutive runs of cores, as even as can be. With too few cores, slots share them.
void split_cores(const Cores& cores, std::span<Slot* const> slots) {
    for (std::size_t i = 0; i < slots.size(); ++i) {
        const std::size_t first = i * cores.size() / slots.size();
        const std::size_t last = std::max(first + 1, (i + 1) * cores.size() / slots.size());
        slots[i]->cores = static_cast<int>(last - first);
        for (std::size_t core = first; core < last; ++core) {
            slots[i]->cpus.insert(slots[i]->cpus.end(), cores[core].begin(), cores[core].end());
        }
        std::ranges::sort(slots[i]->cpus);
    }
}

/// Splits each GPU's near cores among the GPUs that share them. An allocation may hold too few
/// cores near some GPU; then all its cores are split, since a far core beats a shared one.
void assign_cores(const Cores& cores, std::vector<Slot>& slots) {
    std::map<Cores, std::vector<Slot*>> neighbourhoods;
    std::vector<Slot*> all;
    for (Slot& slot : slots) {
        Cores near = cores;
        if (slot.gpu) {
            std::erase_if(near, [&](const CpuList& core) {
                return std::ranges::count(slot.gpu->near_cpus, core.front()) == 0;
            });
        }
        neighbourhoods[near].push_back(&slot);
        all.push_back(&slot);
    }
    std::set<CpuList> claimed;
    for (const auto& [near, members] : neighbourhoods) {
        const bool disjoint = std::ranges::all_of(
            near, [&](const CpuList& core) { return claimed.insert(core).second; });
        if (!disjoint || near.size() < members.size()) {
            split_cores(cores, all);
            return;
        }
    }
    for (const auto& [near, members] : neighbourhoods) split_cores(near, members);
}

void count_thread_shares(std::vector<Slot>& slots) {
    std::map<int, int> sharers;
    for (const Slot& slot : slots) {
        for (const int cpu : slot.cpus) ++sharers[cpu];
    }
    for (Slot& slot : slots) {
        slot.cpu_threads = 0;
        for (const int cpu : slot.cpus) slot.cpu_threads += 1.0 / sharers[cpu];
    }
}

/// GPUs that NVLink joins are an island. Any other slot belongs to the NUMA domain nearest to it.
void number_islands(const std::vector<CpuList>& numa_domains, std::vector<Slot>& slots) {
    std::map<std::string, int> numbers;
    for (Slot& slot : slots) {
        const CpuList& near =
            slot.gpu && !slot.gpu->near_cpus.empty() ? slot.gpu->near_cpus : slot.cpus;
        const auto domain = std::ranges::find_if(numa_domains, [&](const CpuList& cpus) {
            return std::ranges::count(cpus, near.front()) > 0;
        });
        std::string island = std::to_string(domain - numa_domains.begin());
        if (slot.gpu && !slot.gpu->nvlink_peers.empty()) {
            island = std::min(slot.gpu->uuid, std::ranges::min(slot.gpu->nvlink_peers));
        }
        slot.island = numbers.try_emplace(island, static_cast<int>(numbers.size())).first->second;
    }
}

std::vector<Slot> gpu_slots(const NodeView& node, const IdVector<WorkerId, Inventory>& workers) {
    std::vector<decltype(node.sightings_by_uuid)::mapped_type> gpus;
    gpus.reserve(node.sightings_by_uuid.size());
    for (const auto& [uuid, sightings] : node.sightings_by_uuid) gpus.push_back(sightings);
    std::ranges::stable_sort(gpus, {},
                             [](const auto& seen) { return seen[0].second->pci_address; });

    std::vector<Slot> slots;
    std::map<WorkerId, int> owned;
    for (const auto& sightings : gpus) {
        const auto [worker, gpu] = std::ranges::min(sightings, {}, [&](const auto& seen) {
            return std::pair(-std::ssize(workers[seen.first].reachable_gpus), owned[seen.first]);
        });
        ++owned[worker];
        slots.push_back({.worker = worker, .gpu = *gpu});
    }
    return slots;
}

/// Workers that are confined to different GPUs each number theirs from 0, and cannot open one
/// another's. A clique has one such group from each node: every node's first, its second, and so
/// on.
void number_cliques(const IdVector<WorkerId, Inventory>& workers, Cluster& cluster) {
    using Reach = std::vector<std::string>;
    std::map<std::pair<NodeId, GpuVendor>, std::map<Reach, std::size_t>> groups;
    std::map<std::pair<GpuVendor, std::size_t>, std::size_t> cliques;
    for (Slot& slot : cluster.slots) {
        if (!slot.gpu) continue;
        const GpuVendor vendor = slot.gpu->vendor;
        auto& on_node = groups[{slot.node, vendor}];
        const std::size_t group =
            on_node.try_emplace(workers[slot.worker].reachable_gpus, on_node.size()).first->second;
        slot.clique = cliques.try_emplace({vendor, group}, cliques.size()).first->second;
    }
}

std::vector<Slot> cpu_slots(const NodeView& node, std::optional<int> wanted) {
    std::vector<Slot> slots(wanted ? static_cast<std::size_t>(*wanted) : node.workers.size());
    for (std::size_t i = 0; i < slots.size(); ++i) {
        slots[i].worker = node.workers[i * node.workers.size() / slots.size()];
    }
    return slots;
}

std::size_t cores_to_spare(const std::vector<CpuJobs>& jobs, std::size_t nodes, std::size_t cores) {
    std::size_t for_widest = 0;
    std::size_t for_all = 0;
    for (const auto& [count, ranks, cores_per_rank] : jobs) {
        std::size_t spread = std::min(nodes, ranks);
        while (ranks % spread != 0) --spread;
        const std::size_t on_a_node = std::min(cores, ranks / spread * cores_per_rank);
        for_widest = std::max(for_widest, on_a_node);
        for_all += count * spread * on_a_node;
    }
    return std::max(for_widest, std::min((for_all + nodes - 1) / nodes, cores / 4));
}

/// Each core comes from the GPU that has most left.
void add_spare_slots(const NodeView& node, std::size_t count, std::vector<Slot>& slots) {
    Cores left(node.cores.rbegin(), node.cores.rend());
    std::map<CpuList, WorkerId> spare;
    while (spare.size() < count) {
        Slot& richest = *std::ranges::max_element(slots, {}, &Slot::cores);
        const auto core = std::ranges::find_if(left, [&](const CpuList& threads) {
            return richest.cores == 1 || std::ranges::binary_search(richest.cpus, threads.front());
        });
        if (richest.cores > 1) {
            --richest.cores;
            for (const int cpu : *core) std::erase(richest.cpus, cpu);
        }
        spare.emplace(*core, richest.worker);
        left.erase(core);
    }
    for (const auto& [cpus, worker] : spare) slots.push_back({.worker = worker, .cpus = cpus});
}

}  // namespace

Cluster lay_out_slots(const IdVector<WorkerId, Inventory>& workers,
                      std::optional<int> cpu_slots_per_node, const std::vector<CpuJobs>& cpu_jobs) {
    Cluster cluster;
    IdVector<NodeId, NodeView> views;
    std::map<std::string, NodeId> node_ids;
    const bool keeps_binding = std::ranges::any_of(workers, &Inventory::knows_binding_is_chosen);
    for (const WorkerId worker : workers.ids()) {
        const Inventory& inventory = workers[worker];
        if (!node_ids.contains(inventory.node)) {
            node_ids[inventory.node] = cluster.nodes.add(
                {inventory.node, inventory.cpu_model, worker, inventory.switches});
            views.add({});
        }
        const NodeId node = node_ids[inventory.node];
        views[node].add(worker, inventory, keeps_binding);
        Bytes& ram = cluster.nodes[node].ram_bytes;
        ram = std::min(ram, inventory.ram_bytes);
    }

    const bool all_have_gpus = std::ranges::none_of(
        views, [](const NodeView& view) { return view.sightings_by_uuid.empty(); });
    for (const NodeId node : views.ids()) {
        const NodeView& view = views[node];
        std::vector<Slot> slots = view.sightings_by_uuid.empty()
                                      ? cpu_slots(view, cpu_slots_per_node)
                                      : gpu_slots(view, workers);
        assign_cores(view.cores, slots);
        if (all_have_gpus) {
            add_spare_slots(view, cores_to_spare(cpu_jobs, views.size(), view.cores.size()), slots);
        }
        count_thread_shares(slots);
        number_islands(workers[view.workers.front()].numa_domains, slots);
        int number = 0;
        for (Slot& slot : slots) {
            slot.node = node;
            slot.number = number++;
            cluster.slots.add(std::move(slot));
        }
    }
    number_cliques(workers, cluster);
    return cluster;
}

}  // namespace berth
