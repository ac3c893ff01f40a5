#include "analysis/advice/smaller_allocation.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// From a list as in "0-3,8".
std::set<int> cpus_of(const record::SlotRow& slot) {
    constexpr long long most_cpus = 1 << 16;
    std::set<int> cpus;
    for (const std::string_view span : split(slot.cpus, ",")) {
        const Words ends = split(span, "-");
        if (ends.empty()) continue;
        const long long last = std::min(to_integer(ends.back()).value_or(-1), most_cpus);
        for (long long cpu = to_integer(ends.front()).value_or(0); cpu <= last; ++cpu) {
            cpus.insert(static_cast<int>(cpu));
        }
    }
    return cpus;
}

}  // namespace

Setup on_slots(const WhatIf& what_if, const Slots& kept) {
    Setup setup = what_if.as_it_was();
    IdVector<NodeId, std::set<int>> kept_cpus(setup.cluster.nodes.size());
    for (const SlotId id : kept) {
        const Slot& slot = setup.cluster.slots[id];
        if (!slot.gpu) kept_cpus[slot.node].merge(cpus_of(what_if.replay().row_of(id)));
    }
    for (const SlotId id : setup.cluster.slots.ids()) {
        if (std::ranges::binary_search(kept, id)) continue;
        for (Pool& pool : setup.cluster.pools) pool[id] = false;
        const Slot& slot = setup.cluster.slots[id];
        const auto is_kept = [&](int cpu) { return kept_cpus[slot.node].contains(cpu); };
        if (slot.gpu || std::ranges::none_of(cpus_of(what_if.replay().row_of(id)), is_kept)) {
            setup.released.push_back(id);
        }
    }
    return setup;
}

Slots slots_of_nodes(const Cluster& cluster, const IdVector<NodeId, bool>& is_kept) {
    Slots slots;
    for (const SlotId id : cluster.slots.ids()) {
        if (is_kept[cluster.slots[id].node]) slots.push_back(id);
    }
    return slots;
}

std::string mpirun_line(const WhatIf& what_if, const Slots& kept) {
    std::set<int> cpus;
    for (const SlotId id : kept) cpus.merge(cpus_of(what_if.replay().row_of(id)));
    std::string launcher = fmt::format("mpirun -n {}", kept.size());
    if (cpus.empty()) return launcher;
    return fmt::format("taskset -c {} {} --bind-to none", number_ranges({cpus.begin(), cpus.end()}),
                       launcher);
}

}  // namespace berth::analysis
