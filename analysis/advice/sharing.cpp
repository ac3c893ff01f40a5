// Jobs that leave their slots mostly idle could run side by side.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/advice/advisers.hpp"
#include "analysis/replay/recorded_jobs.hpp"

namespace berth::analysis {
namespace {

constexpr double most_use_to_share = 0.5;
constexpr double most_fixed_tenants = 8;
constexpr double memory_margin = 1.1;
constexpr std::size_t most_groups_named = 3;

struct LightGroup {
    const JobGroup* group = nullptr;
    Utilisation use;
    double tenants = 1;  ///< How many of its jobs a slot has the time and the memory for.
    bool is_on_gpus = false;
};

double tenants_by_memory(const WhatIf& what_if, const JobGroup& group, Bytes gpu_bytes) {
    const Setup& setup = what_if.as_it_was();
    const Demand& demand = setup.jobs[group.places.front()].request.demand;
    Bytes ram = demand.ram_per_slot;
    for (const JobId id : group.members) {
        ram = std::fmax(ram, what_if.costs().summary.jobs[id].peak_ram_bytes());
    }
    double tenants = never;
    IdVector<NodeId, double> slots_on(setup.cluster.nodes.size());
    for (const SlotId id : setup.cluster.slots.ids()) {
        if (!setup.cluster.pools[demand.pool][id]) continue;
        const Slot& slot = setup.cluster.slots[id];
        tenants = std::fmin(tenants, setup.cluster.nodes[slot.node].ram_bytes /
                                         (++slots_on[slot.node] * ram * memory_margin));
        if (!slot.gpu || slot.gpu->memory_bytes == 0) continue;
        tenants = std::fmin(
            tenants, static_cast<Bytes>(slot.gpu->memory_bytes) / (gpu_bytes * memory_margin));
    }
    return tenants;
}

std::vector<LightGroup> light_groups(const WhatIf& what_if) {
    std::vector<LightGroup> light;
    for (const JobGroup& group : what_if.groups()) {
        const auto is_whole = [&](std::size_t place) {
            const JobRequest& request = what_if.as_it_was().jobs[place].request;
            return !request.demand.shares && !request.demand.is_fractional() &&
                   request.demand.slots_per_rank == 1;
        };
        const Utilisation use = use_alone(what_if.costs(), group.members);
        if (use.busy == 0 || use.busy > most_use_to_share) continue;
        if (!std::ranges::all_of(group.places, is_whole)) continue;
        const double tenants =
            std::floor(std::min({1 / use.busy, most_fixed_tenants,
                                 tenants_by_memory(what_if, group, use.memory_bytes)}));
        if (tenants < 2) continue;
        light.push_back(
            {&group, use, tenants, what_if.costs().use.jobs[group.members.front()].is_on_gpus});
    }
    return light;
}

/// A job that ended before its use was sampled is taken to be like the rest of its sweep.
Setup with_light_jobs(const WhatIf& what_if, const std::vector<LightGroup>& light,
                      const auto& change) {
    Setup setup = what_if.as_it_was();
    for (const LightGroup& each : light) {
        for (const std::size_t place : each.group->places) {
            SimulatedJob& job = setup.jobs[place];
            if (job.use.busy == 0) job.use = each.use;
            change(job.request);
        }
    }
    return setup;
}

std::string finding_of(const WhatIf& what_if, const std::vector<LightGroup>& light) {
    std::vector<std::string> names;
    Seconds busy = 0;
    Seconds held = 0;
    for (const LightGroup& each : light) {
        if (names.size() < most_groups_named) names.push_back(describe(*each.group));
        busy += each.use.busy * each.group->slot_seconds;
        held += each.group->slot_seconds;
    }
    if (light.size() > names.size()) {
        names.push_back(fmt::format("{} more like them", light.size() - names.size()));
    }
    const std::string last = names.back();
    names.pop_back();
    return fmt::format("Let {}{}{} share {}, which they kept {} busy. {}, set",
                       fmt::join(names, ", "), names.empty() ? "" : " and ", last,
                       light.front().is_on_gpus ? "GPUs" : "slots", whole_percent(busy / held),
                       in_their_tables(what_if, light.size()));
}

std::optional<Advice> by_finding_out(WhatIf& what_if, std::vector<LightGroup> light) {
    std::erase_if(light, [&](const LightGroup& each) {
        return what_if.as_it_was().jobs[each.group->places.front()].request.demand.slots > 1;
    });
    if (light.empty()) return std::nullopt;
    const auto saving = what_if.saving_of(
        with_light_jobs(what_if, light, [](JobRequest& request) { request.demand.shares = true; }));
    if (!saving || !is_worthwhile(*saving, what_if.whole())) return std::nullopt;
    return Advice{finding_of(what_if, light), {"share = true"}, *saving};
}

/// One fraction serves them all, so that the advice is one line.
std::optional<Advice> by_fraction(WhatIf& what_if, std::vector<LightGroup> light) {
    const bool is_on_gpus = light.front().is_on_gpus;
    std::erase_if(light, [&](const LightGroup& each) { return each.is_on_gpus != is_on_gpus; });
    const double tenants = std::ranges::min(light, {}, &LightGroup::tenants).tenants;
    const double fraction = std::floor(100 / tenants) / 100;
    const auto saving = what_if.saving_of(with_light_jobs(
        what_if, light, [&](JobRequest& request) { request.demand.fraction = fraction; }));
    if (!saving || !is_worthwhile(*saving, what_if.whole())) return std::nullopt;
    Advice advice{
        finding_of(what_if, light), {fmt::format("gpus_per_rank = {}", fraction)}, *saving};
    Bytes peak = 0;
    for (const LightGroup& each : light) peak = std::max(peak, each.use.memory_bytes);
    if (peak > 0) {
        advice.lines.push_back(fmt::format(R"(memory = "{:.0f}MB")", peak * memory_margin / 1e6));
    }
    return advice;
}

}  // namespace

/// `share = true` parts jobs that turn out to hinder each other, so it is the safer line. A
/// fraction is for gangs, for jobs that end before berth has found out, and for many unlike ones.
std::optional<Advice> advise_sharing(WhatIf& what_if) {
    constexpr double much_better = 2;
    const std::vector<LightGroup> light = light_groups(what_if);
    if (light.empty()) return std::nullopt;
    std::optional<Advice> found = by_finding_out(what_if, light);
    std::optional<Advice> fixed = by_fraction(what_if, light);
    if (!found || (fixed && fixed->saving.seconds > much_better * found->saving.seconds)) {
        return fixed;
    }
    return found;
}

}  // namespace berth::analysis
