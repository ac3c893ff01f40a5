#include "record/rows/slot_row.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"

namespace berth::record {

SlotRow slot_row(const Cluster& cluster, SlotId id) {
    const Slot& slot = cluster.slots[id];
    const Node& node = cluster.nodes[slot.node];
    SlotRow row{.slot = id,
                .node = node.name,
                .number = slot.number,
                .worker = slot.worker,
                .device = node.cpu_model,
                .cpus = number_ranges(slot.cpus),
                .cpu_threads = slot.cpu_threads,
                .island = slot.island,
                .switches = fmt::to_string(fmt::join(node.switches, " "))};
    if (node.ram_bytes != unlimited_bytes) row.node_ram_bytes = node.ram_bytes;
    if (slot.gpu) {
        row.device = slot.gpu->name;
        row.uuid = slot.gpu->uuid;
        row.board_uuid = slot.gpu->board_uuid;
        row.board_share = slot.gpu->board_share;
        row.exclusive = slot.gpu->is_exclusive ? 1 : 0;
        row.memory_bytes = static_cast<std::int64_t>(slot.gpu->memory_bytes);
    }
    return row;
}

}  // namespace berth::record
