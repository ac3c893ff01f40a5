#include "policies/scheduling/ready_queue.hpp"

#include <algorithm>

#include "policies/placement/packed.hpp"

namespace berth {

void ReadyQueue::push(JobId job, const JobRequest& request) {
    by_demand_[request.demand].insert(
        {request.priority, request.estimate.value_or(0), job, request.job_class});
}

bool ReadyQueue::pools_overlap(PoolId first, PoolId second) const {
    for (const SlotId slot : cluster_->slots.ids()) {
        if (cluster_->pools[first][slot] && cluster_->pools[second][slot]) return true;
    }
    return false;
}

std::vector<Placement> ReadyQueue::admit(FreeSlots& free) {
    std::map<Entry, Demand> heads;
    for (const auto& [demand, entries] : by_demand_) heads.emplace(*entries.begin(), demand);

    std::vector<Placement> admitted;
    std::vector<std::pair<int, PoolId>> blocked;
    while (!heads.empty() && free.count() > 0) {
        const Entry head = heads.begin()->first;
        const Demand demand = heads.begin()->second;
        heads.erase(heads.begin());

        const bool held_back = std::ranges::any_of(blocked, [&](const auto& waiting) {
            return waiting.first > head.priority && pools_overlap(waiting.second, demand.pool);
        });
        std::optional<Slots> slots = held_back ? std::nullopt : pack(free, demand);
        if (!slots) {
            blocked.emplace_back(head.priority, demand.pool);
            continue;
        }
        free.take(*slots);
        admitted.push_back({head.job, head.job_class, demand, std::move(*slots)});

        std::set<Entry>& entries = by_demand_[demand];
        entries.erase(entries.begin());
        if (entries.empty()) {
            by_demand_.erase(demand);
        } else {
            heads.emplace(*entries.begin(), demand);
        }
    }
    return admitted;
}

}  // namespace berth
