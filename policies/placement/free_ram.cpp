#include "policies/placement/free_ram.hpp"

#include <algorithm>

namespace berth {

FreeRam::FreeRam(const Cluster& cluster) : cluster_(&cluster) {
    for (const Node& node : cluster.nodes) bytes_.add(node.ram_bytes);
}

void FreeRam::change(SlotId slot, Bytes by) {
    Bytes& left = bytes_[cluster_->slots[slot].node];
    if (left < 0) --overdrawn_nodes_;
    left += by;
    if (left < 0) ++overdrawn_nodes_;
}

void FreeRam::change(const Slots& slots, Bytes by_each) {
    if (by_each == 0) return;
    for (const SlotId slot : slots) change(slot, by_each);
}

bool FreeRam::covers(const Slots& slots, Bytes per_slot) const {
    return per_slot == 0 || std::ranges::all_of(cluster_->by_node(slots), [&](const Slots& local) {
               const NodeId node = cluster_->slots[local.front()].node;
               return room_on(node, local.size(), per_slot) == local.size();
           });
}

}  // namespace berth
