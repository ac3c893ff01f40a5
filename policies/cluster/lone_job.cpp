#include "policies/cluster/lone_job.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace berth {

std::optional<int> cpu_slots_for(const LoneJob& job, const IdVector<WorkerId, Inventory>& workers) {
    struct Room {
        std::size_t workers = 0;
        std::set<CpuList> cores;
        bool has_gpus = false;
    };
    std::map<std::string, Room> nodes;
    for (const Inventory& worker : workers) {
        Room& room = nodes[worker.node];
        ++room.workers;
        room.cores.insert(worker.cores.begin(), worker.cores.end());
        room.has_gpus |= !worker.gpus.empty();
    }
    std::erase_if(nodes, [](const auto& node) { return node.second.has_gpus; });
    if (nodes.empty()) return std::nullopt;

    std::size_t spread = std::min(nodes.size(), job.groups);
    while (job.groups % spread != 0) --spread;
    const std::size_t slots = job.groups / spread * job.slots_per_group;
    for (const auto& [name, room] : nodes) {
        if (slots > std::max(room.workers, room.cores.size())) return std::nullopt;
    }
    return static_cast<int>(slots);
}

}  // namespace berth
