#pragma once

#include <map>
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
    [[nodiscard]] bool has_index(PoolId pool) const { return pools_.has(pool); }

    /// A slot is free again once its last tenant has released it. `take` requires `has_room`.
    void take(const Slots& slots, const Demand& demand = {});
    void release(const Slots& slots, const Demand& demand = {});

    /// A barred slot takes no new job, and is not free even when its tenants have left.
    void bar(SlotId slot);
    void unbar(SlotId slot);
    [[nodiscard]] bool is_barred(SlotId slot) const { return barred_.contains(slot); }

    /// Whether the slot is free, or its tenants leave room for such a job. Host memory apart.
    [[nodiscard]] bool has_room(SlotId slot, const Demand& demand) const;

    /// The slots that fractional jobs hold, by the fraction that they leave.
    using SlotsByRoom = std::set<std::pair<double, SlotId>>;
    [[nodiscard]] const SlotsByRoom& begun() const { return begun_; }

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

    /// What the tenants hold of a slot that may have several.
    struct Tenancy {
        int tenants = 0;
        double fraction = 0;  ///< Jobs that share by measurement take none.
        Bytes gpu_bytes = 0;
    };

    void change(PoolId pool, SlotId slot, bool is_free);
    void change(SlotId slot, bool is_free);
    void change_tenancy(SlotId slot, const Demand& demand, int by);
    [[nodiscard]] Tenancy claim_of(SlotId slot, const Demand& demand) const;

    const Cluster* cluster_;
    IdVector<SlotId, bool> is_free_;
    IdVector<PoolId, PoolIndex> pools_;
    std::size_t count_ = 0;
    FreeRam ram_;
    std::map<SlotId, Tenancy> tenancies_;
    SlotsByRoom begun_;
    std::map<SlotId, bool> barred_;  ///< Whether each would be free otherwise.
};

}  // namespace berth
