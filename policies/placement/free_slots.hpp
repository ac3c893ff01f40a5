#pragma once

#include <set>
#include <utility>
#include <vector>

#include "policies/cluster/cluster.hpp"

namespace berth {

/// The slots that no job holds, indexed so that no question costs a walk over the whole cluster.
class FreeSlots {
public:
    /// A pool's nodes that have free slots, by how many and then by id.
    using NodesByRoom = std::set<std::pair<std::size_t, NodeId>>;

    /// Starts with every slot free. The cluster must outlive this.
    explicit FreeSlots(const Cluster& cluster);

    /// Takes in the pools that the cluster has gained.
    void index_new_pools();

    void take(const Slots& slots) { change(slots, false); }
    void release(const Slots& slots) { change(slots, true); }

    [[nodiscard]] bool has(SlotId slot) const { return is_free_[slot]; }
    [[nodiscard]] std::size_t count() const { return count_; }
    [[nodiscard]] std::size_t count_in(PoolId pool) const { return pools_[pool].count; }
    [[nodiscard]] const NodesByRoom& nodes_by_room(PoolId pool) const {
        return pools_[pool].by_room;
    }

    /// Sorted.
    [[nodiscard]] const Slots& on(NodeId node, PoolId pool) const {
        return pools_[pool].on_node[node];
    }

    /// The free slots of a pool: a sorted list for each node that has any, in the nodes' order.
    [[nodiscard]] std::vector<Slots> in(PoolId pool) const;

private:
    struct PoolIndex {
        IdVector<NodeId, Slots> on_node;
        NodesByRoom by_room;
        std::size_t count = 0;

        void change(NodeId node, SlotId slot, bool is_free);
    };

    void change(const Slots& slots, bool are_free);

    const Cluster* cluster_;
    IdVector<SlotId, bool> is_free_;
    IdVector<PoolId, PoolIndex> pools_;
    std::size_t count_ = 0;
};

}  // namespace berth
