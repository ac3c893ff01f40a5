#pragma once

#include <vector>

#include "policies/cluster/cluster.hpp"

namespace berth {

/// The slots that no job holds, node by node.
class FreeSlots {
public:
    /// Starts with every slot free. The cluster must outlive this.
    explicit FreeSlots(const Cluster& cluster);

    void take(const Slots& slots);
    void release(const Slots& slots);

    [[nodiscard]] std::size_t count() const { return count_; }
    [[nodiscard]] std::size_t count_on(NodeId node) const { return on_node_[node].size(); }

    /// The free slots of a pool: a sorted list for each node that has any.
    [[nodiscard]] std::vector<Slots> in(PoolId pool) const;

    /// The sum over nodes of (free slots)². For the same number of free slots it is higher when
    /// they lie together, where a wide job can use them.
    [[nodiscard]] std::size_t togetherness() const { return togetherness_; }

private:
    const Cluster* cluster_;
    IdVector<NodeId, Slots> on_node_;
    std::size_t count_ = 0;
    std::size_t togetherness_ = 0;
};

}  // namespace berth
