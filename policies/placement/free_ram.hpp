#pragma once

#include "policies/placement/demand.hpp"

namespace berth {

/// Each node's host memory that no job has a claim on. A job claims some for each of its slots.
class FreeRam {
public:
    /// Starts with all memory free. The cluster must outlive this.
    explicit FreeRam(const Cluster& cluster);

    /// A node may be overdrawn, for a search that passes through such states.
    void take(SlotId slot, Bytes bytes) { change(slot, -bytes); }
    void release(SlotId slot, Bytes bytes) { change(slot, bytes); }
    void take(const Slots& slots, Bytes per_slot) { change(slots, -per_slot); }
    void release(const Slots& slots, Bytes per_slot) { change(slots, per_slot); }

    [[nodiscard]] Bytes on(NodeId node) const { return bytes_[node]; }
    [[nodiscard]] std::size_t overdrawn_nodes() const { return overdrawn_nodes_; }

    /// For how many of that many slots on the node there is memory.
    [[nodiscard]] std::size_t room_on(NodeId node, std::size_t slots, Bytes per_slot) const {
        if (per_slot == 0) return slots;
        return static_cast<std::size_t>(
            std::clamp(bytes_[node] / per_slot, 0.0, static_cast<double>(slots)));
    }

    /// Whether there is memory for all the slots, which must be sorted.
    [[nodiscard]] bool covers(const Slots& slots, Bytes per_slot) const;

private:
    void change(SlotId slot, Bytes by);
    void change(const Slots& slots, Bytes by_each);

    const Cluster* cluster_;
    IdVector<NodeId, Bytes> bytes_;
    std::size_t overdrawn_nodes_ = 0;
};

}  // namespace berth
