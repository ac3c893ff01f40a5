#pragma once

#include <set>
#include <utility>
#include <vector>

#include "policies/placement/free_ram.hpp"

namespace berth {

/// The slots and the host memory that no job holds. The slots are indexed, so that no question
/// about them alone costs a walk over the whole cluster.
class FreeSlots {
public:
    /// The nodes that have free slots, by how many and then by id.
    using NodesByRoom = std::set<std::pair<std::size_t, NodeId>>;

    /// The free slots of a pool, or of its part in one clique.
    struct Index {
        IdVector<NodeId, Slots> on_node;  ///< Each node's free slots, sorted.
        NodesByRoom by_room;
        std::size_t count = 0;

        void change(NodeId node, SlotId slot, bool is_free);
    };

    /// Starts with every slot free. The cluster must outlive this.
    explicit FreeSlots(const Cluster& cluster);

    /// Indexes the pools that the cluster has gained since the last call.
    void index_new_pools();

    void take(const Slots& slots, Bytes ram_per_slot = 0) {
        change(slots, false);
        ram_.take(slots, ram_per_slot);
    }
    void release(const Slots& slots, Bytes ram_per_slot = 0) {
        change(slots, true);
        ram_.release(slots, ram_per_slot);
    }

    /// For a slot that stays out of use when its job leaves it.
    void release_ram_of(SlotId slot, Bytes bytes) { ram_.release(slot, bytes); }

    [[nodiscard]] const Cluster& cluster() const { return *cluster_; }
    [[nodiscard]] const FreeRam& ram() const { return ram_; }
    [[nodiscard]] bool has(SlotId slot) const { return is_free_[slot]; }
    [[nodiscard]] std::size_t count() const { return count_; }
    [[nodiscard]] std::size_t count_in(PoolId pool) const { return pools_[pool].whole.count; }
    [[nodiscard]] const Index& index(PoolId pool) const { return pools_[pool].whole; }

    /// A pool's free slots in each clique; empty if the cluster is one clique.
    [[nodiscard]] const std::vector<Index>& by_clique(PoolId pool) const {
        return pools_[pool].cliques;
    }

    /// The free slots of a pool: a sorted list for each node that has any, in the nodes' order.
    [[nodiscard]] std::vector<Slots> in(PoolId pool) const;

private:
    struct PoolIndex {
        Index whole;
        std::vector<Index> cliques;
    };

    void change(PoolId pool, SlotId slot, bool is_free);
    void change(const Slots& slots, bool are_free);

    const Cluster* cluster_;
    IdVector<SlotId, bool> is_free_;
    IdVector<PoolId, PoolIndex> pools_;
    std::size_t count_ = 0;
    FreeRam ram_;
};

}  // namespace berth
