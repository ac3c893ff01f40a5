// A job that uses no GPU should not hold one, nor keep an allocation of them waiting.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/advice/advisers.hpp"

namespace berth::analysis {
namespace {

constexpr double most_gpu_noise = 0.005;
/// A driver keeps some memory for itself, and a job that opens the GPU takes more than this.
constexpr Bytes most_idle_gpu_bytes = 1e9;
constexpr std::size_t most_steps_tried = 2;
/// A node sets aside no more of its cores than this for CPU jobs.
constexpr double spare_share_of_cores = 0.25;

bool holds_gpus(const WhatIf& what_if, const JobGroup& group) {
    return what_if.costs().use.jobs[group.members.front()].is_on_gpus;
}

/// A job that was never sampled shows nothing either way.
bool uses_no_gpu(const WhatIf& what_if, const JobGroup& group) {
    if (!holds_gpus(what_if, group)) return true;
    bool is_known = false;
    for (const JobId id : group.members) {
        const JobUse& use = what_if.costs().use.jobs[id];
        if (use.gpu_alone > most_gpu_noise || use.peak_gpu_bytes > most_idle_gpu_bytes) {
            return false;
        }
        is_known = is_known || !std::isnan(use.gpu_alone);
    }
    return is_known;
}

double threads_used(const WhatIf& what_if, const JobGroup& group) {
    const RunSummary& run = what_if.costs().summary;
    double most = 0;
    for (const JobId id : group.members) {
        const double threads = run.slots[run.jobs[id].ranks.back().slot].cpu_threads;
        most = std::fmax(most, what_if.costs().use.jobs[id].cpu * threads);
    }
    return most;
}

std::optional<Advice> on_spare_cores(WhatIf& what_if, const JobGroup& group) {
    Setup setup = what_if.as_it_was();
    Cluster& cluster = setup.cluster;
    const Demand demand = setup.jobs[group.places.front()].request.demand;
    if (!holds_gpus(what_if, group) || demand.slots_per_rank > 1) return std::nullopt;
    constexpr double nearly = 0.1;
    const double cpus = std::max(1.0, std::ceil(threads_used(what_if, group) - nearly));
    double threads = 0;
    for (const Slot& slot : cluster.slots) threads += slot.cpu_threads;
    const auto places = std::clamp(static_cast<std::size_t>(spare_share_of_cores * threads / cpus),
                                   demand.slots, demand.slots * group.places.size());

    Pool spare(cluster.slots.size(), false);
    const NodeId node = cluster.nodes.add({});
    for (std::size_t i = 0; i < places; ++i) {
        cluster.slots.add({.node = node, .number = static_cast<int>(i)});
        for (Pool& pool : cluster.pools) pool.add(false);
        spare.add(true);
    }
    const PoolId pool = cluster.pools.add(spare);
    for (const std::size_t place : group.places) {
        setup.jobs[place].request.demand = {demand.slots, demand.shape, pool};
        setup.jobs[place].request.demand.shares = false;
    }
    const auto saving = what_if.saving_of(setup);
    if (!saving) return std::nullopt;
    Advice advice{fmt::format("Take the GPUs from {}, which never used them. {}, set",
                              describe(group), in_their_tables(what_if, 1)),
                  {R"(device = "cpu")"},
                  *saving};
    if (cpus > 1) advice.lines.push_back(fmt::format("cpus = {}", cpus));
    return advice;
}

/// Only a step at either end of a pipeline can leave the allocation.
std::optional<std::string_view> side_of(const Setup& setup, const JobGroup& group) {
    const auto waits = [&](std::size_t place) { return !setup.jobs[place].request.after.empty(); };
    if (std::ranges::none_of(group.places, waits)) return "before";
    for (const SimulatedJob& job : setup.jobs) {
        for (const Prerequisite& range : job.request.after) {
            const auto first = std::ranges::lower_bound(group.places, range.first);
            if (first != group.places.end() && *first < range.last) return std::nullopt;
        }
    }
    return "after";
}

std::optional<Advice> in_its_own_allocation(WhatIf& what_if, const JobGroup& group) {
    constexpr Seconds no_time = 1e-3;
    Setup setup = what_if.as_it_was();
    const auto side = side_of(setup, group);
    if (!side || what_if.costs().summary.study) return std::nullopt;
    const double idle_watts =
        CpuPowerModel{}.idle_watts_per_thread * std::max(1.0, threads_used(what_if, group));
    double joules_elsewhere = idle_watts * group.slot_seconds;
    for (const std::size_t place : group.places) {
        SimulatedJob& job = setup.jobs[place];
        joules_elsewhere += what_if.replay().watts_of(place) * job.work;
        job.work = no_time;
        job.request.estimate = no_time;
    }
    auto saving = what_if.saving_of(setup);
    if (!saving) return std::nullopt;
    const double share = joules_elsewhere / what_if.costs().total.device_joules();
    saving->energy_kwh -= share * what_if.whole().energy_kwh;
    saving->co2_kg -= share * what_if.whole().co2_kg;
    return Advice{
        fmt::format("The GPUs waited for {}, which used none. Move that [[job]] to a file "
                    "of its own, and run it {} the rest, in an allocation without GPUs",
                    describe(group), *side),
        {"#SBATCH --gres=none"},
        *saving};
}

}  // namespace

std::optional<Advice> advise_cpu_step(WhatIf& what_if) {
    if (!what_if.as_it_was().cluster.has_gpus()) return std::nullopt;
    // A change of one line is worth a little less saving than a second allocation is.
    constexpr double for_the_trouble = 0.8;
    std::optional<Advice> best;
    double best_share = -never;
    const auto consider = [&](std::optional<Advice> advice, double weight) {
        if (!advice || !is_worthwhile(advice->saving, what_if.whole())) return;
        const double share = weight * share_saved(advice->saving, what_if.whole());
        if (share <= best_share) return;
        best_share = share;
        best = std::move(advice);
    };
    std::size_t tried = 0;
    for (const JobGroup& group : what_if.groups()) {
        if (!uses_no_gpu(what_if, group)) continue;
        if (++tried > most_steps_tried) break;
        consider(on_spare_cores(what_if, group), 1);
        consider(in_its_own_allocation(what_if, group), for_the_trouble);
    }
    return best;
}

}  // namespace berth::analysis
