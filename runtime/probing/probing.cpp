#include "runtime/probing/probing.hpp"

#include <cmath>
#include <map>

#include <fmt/format.h>

#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "runtime/probing/probe_tasks.hpp"

namespace berth::runtime {
namespace {

void warn_of_failures(Allocation& allocation, const std::map<std::string, Slots>& slots_by_cause) {
    for (const auto& [cause, slots] : slots_by_cause) {
        const std::string others =
            slots.size() > 1 ? " and " + counted(slots.size() - 1, "other slot") : "";
        allocation.warn(
            fmt::format("the probe failed on {}{} ({}); such a slot is scored like the slowest "
                        "that was measured",
                        allocation.cluster().label(slots.front()), others, cause));
    }
}

/// A node's probes measure together, since its slots share power, cooling and memory.
std::vector<ProbeTask> probes_of(const Cluster& cluster) {
    Slots probed;
    for (const SlotId slot : cluster.slots.ids()) {
        if (cluster.slots[slot].runs_built_ins()) probed.push_back(slot);
    }
    std::vector<ProbeTask> probes;
    for (const Slots& on_node : cluster.by_node(probed)) {
        const std::string key = new_token();
        for (const SlotId slot : on_node) {
            probes.push_back({{slot}, {"probe", "--slots", std::to_string(on_node.size())}, key});
        }
    }
    return probes;
}

ProbeTask all_reduce_between(const Cluster& cluster, const Slots& pair) {
    // The message is as large as a bucket of gradients, so that bandwidth and not latency decides.
    const char* const bytes = cluster.slots[pair.front()].gpu ? "67108864" : "4194304";
    // On CPUs, users' programs go through Gloo even on one node.
    return {pair,
            {"collectives", "--min-bytes", bytes, "--max-bytes", bytes, "--iterations", "20",
             "--transport", "network"}};
}

}  // namespace

SlotRates probe_slots(Allocation& allocation) {
    const std::vector<ProbeTask> probes = probes_of(allocation.cluster());
    SlotRates rates(allocation.cluster().slots.size());
    std::map<std::string, Slots> failures;
    auto probe = probes.begin();
    for (ProbeResult& result : run_probes(allocation, probes)) {
        const SlotId slot = (probe++)->slots.front();
        const ProbeRates found{result.metrics["flops_per_second"],
                               result.metrics["bytes_per_second"]};
        const bool is_good =
            std::isnormal(found.flops_per_second) && std::isnormal(found.bytes_per_second);
        if (is_good) {
            rates[slot] = found;
        } else {
            failures[result.failure].push_back(slot);
        }
    }
    if (!allocation.stop_request()) warn_of_failures(allocation, failures);
    return rates;
}

std::vector<LinkSample> probe_links(Allocation& allocation) {
    const Cluster& cluster = allocation.cluster();
    const Interconnect links(cluster);
    std::vector<LinkSample> samples;
    for (std::size_t level = 0; level < links.levels() && !allocation.stop_request(); ++level) {
        std::vector<ProbeTask> probes;
        for (const Slots& pair : pairs_at(level, cluster, links)) {
            probes.push_back(all_reduce_between(cluster, pair));
        }
        std::vector<ProbeResult> results = run_probes(allocation, probes);
        for (std::size_t i = 0; i < probes.size(); ++i) {
            const double gigabytes_per_second = results[i].metrics["all_reduce_GBps"];
            if (std::isnormal(gigabytes_per_second)) {
                samples.push_back({level, probes[i].slots, gigabytes_per_second});
            } else if (!allocation.stop_request()) {
                allocation.warn(fmt::format("the link of {} could not be measured ({})",
                                            analysis::slot_ranges(cluster, probes[i].slots),
                                            results[i].failure));
            }
        }
    }
    return samples;
}

}  // namespace berth::runtime
