#include "analysis/replay/recorded_jobs.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/replay/recorded_slots.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// The simulator takes a use of 0 to be unknown.
constexpr double least_known_use = 0.01;

double busy_when_alone(const JobSummary& job, const JobUse& use) {
    constexpr double enough_time_alone = 0.5;
    if (use.alone >= enough_time_alone) {
        return std::isnan(use.busy_alone()) ? unknown : std::fmax(use.gpu_alone, use.cpu_alone);
    }
    if (std::isnan(use.busy())) return unknown;
    // A GPU tells only of all its tenants together, so each is taken to have its share of that.
    const RankSummary& last = job.ranks.back();
    const double share = last.held.length() > 0 ? last.slot_seconds / last.held.length() : 1;
    return std::fmax(use.gpu * share, use.cpu) * ratio_or_one(job.attempts.back().crowding);
}

}  // namespace

/// A launcher such as DeepSpeed's is one process that holds the slots of all the job's ranks, so
/// the placements say which slots must share a node, and the number of ranks does not.
Demand demand_of(const JobSummary& job, PoolId pool) {
    const record::JobRow& row = job.job;
    const auto slots = static_cast<std::size_t>(row.slots);
    const record::RankId first{row.job, job.ranks.back().id.attempt, 0};
    const auto together =
        static_cast<std::size_t>(std::ranges::count(job.ranks, first, &RankSummary::id));
    return {slots,
            row.shape,
            pool,
            together > 0 && slots % together == 0 ? together : 1,
            row.ram_bytes > 0 ? std::floor(row.ram_bytes * row.ranks / row.slots) : 0,
            fraction_of(row),
            row.reserved_gpu_bytes > 0 ? row.reserved_gpu_bytes : 0};
}

std::string describe_needs(const Demand& demand, Bytes gpu_bytes) {
    std::string text = counted(demand.slots, "slot");
    if (demand.slots_per_rank > 1) {
        text += fmt::format(" ({} together on a node)", demand.slots_per_rank);
    } else if (demand.slots > 1 && demand.shape == Shape::even) {
        text += " spread evenly over nodes";
    }
    const auto size = [](Bytes bytes) { return gigabytes(static_cast<std::uint64_t>(bytes)); };
    if (gpu_bytes > 0) text += fmt::format(", {} on each GPU", size(gpu_bytes));
    if (demand.ram_per_slot > 0) {
        text += fmt::format(", {} of ram for each slot", size(demand.ram_per_slot));
    }
    return text;
}

Utilisation use_alone(const RunCosts& costs, std::span<const JobId> jobs) {
    Utilisation use;
    Seconds busy = 0;
    Seconds known = 0;
    for (const JobId id : jobs) {
        const JobSummary& job = costs.summary.jobs[id];
        use.memory_bytes = std::fmax(use.memory_bytes, costs.use.jobs[id].peak_gpu_bytes);
        const double share = busy_when_alone(job, costs.use.jobs[id]);
        if (std::isnan(share)) continue;
        busy += share * job.seconds;
        known += job.seconds;
    }
    if (known > 0) use.busy = std::clamp(busy / known, least_known_use, 1.0);
    return use;
}

}  // namespace berth::analysis
