// The scheduler's account of why jobs have not started. None of it changes a decision.
#include <algorithm>
#include <map>
#include <set>

#include "policies/scheduling/scheduler.hpp"

namespace berth {

/// The job's own slots, and while it lacks memory, those whose tenants hold some on its nodes.
Slots Scheduler::slots_in_the_way(const JobProgress& placed) const {
    Slots slots = placed.slots;
    if (untenanted_ram_.covers(placed.slots, placed.ram_per_slot())) return slots;
    const Cluster& cluster = estimates_.model().cluster;
    std::set<NodeId> nodes;
    for (const SlotId slot : placed.slots) nodes.insert(cluster.slots[slot].node);
    for (const SlotId slot : cluster.slots.ids()) {
        const auto holds_ram = [&](JobId tenant) {
            return job_states_.jobs[tenant].ram_per_slot() > 0;
        };
        if (nodes.contains(cluster.slots[slot].node) &&
            std::ranges::any_of(tenants_[slot], holds_ram)) {
            slots.push_back(slot);
        }
    }
    return slots;
}

/// Each placed job waits for whichever of the tenants in its way has the most grace left.
std::vector<Wait> Scheduler::handovers() const {
    std::vector<Wait> waits;
    for (const Decision::Grant& promise : promises_) {
        if (!std::holds_alternative<Placed>(jobs_[promise.job].state)) continue;
        Wait& wait = waits.emplace_back(Wait{promise.job, WaitReason::handover});
        for (const SlotId slot : slots_in_the_way(job_states_.jobs[promise.job])) {
            for (const JobId tenant : tenants_[slot]) {
                const auto* leaving = std::get_if<Stopping>(&jobs_[tenant].state);
                if (leaving == nullptr || (wait.other && leaving->killed_at <= wait.until)) {
                    continue;
                }
                wait.other = tenant;
                wait.until = leaving->killed_at;
            }
        }
    }
    return waits;
}

std::vector<Wait> Scheduler::waits(std::size_t most) {
    if (interrupted_) return {};
    std::vector<Wait> waits = handovers();
    std::map<JobId, Time> preemptors;
    for (const Wait& wait : planner_.coming_preemptions(review_at_, health_.next_waking())) {
        // A timeout or the time limit may reach either job first.
        if (wait.until >=
            std::min(jobs_[wait.job].alarm, jobs_[wait.other.value_or(wait.job)].alarm)) {
            continue;
        }
        waits.push_back(wait);
        preemptors[wait.job] = wait.until;
    }
    for (Wait& wait : planner_.waits(most, health_.resting())) {
        if (wait.until < now_) wait.until = never;  // an estimate has proved too short
        // The reservation supposes that running jobs go on to their ends.
        if (const auto sooner = preemptors.find(wait.other.value_or(wait.job));
            sooner != preemptors.end() && wait.reason == WaitReason::reserved) {
            wait.until = std::min(wait.until, sooner->second);
        }
        if (!preemptors.contains(wait.job)) waits.push_back(wait);
    }
    for (const JobId id : sweep_limits_.waiting(most)) {
        waits.push_back({id, WaitReason::max_parallel});
    }
    for (const auto& [until, id] : held_) {
        if (waits.size() >= most) break;
        waits.push_back({.job = id, .reason = WaitReason::held, .until = until});
    }
    for (const JobId id : awaiting_service_) {
        if (waits.size() >= most) break;
        waits.push_back({id, WaitReason::service});
    }
    for (const auto& [id, reason] : parked_) {
        if (waits.size() >= most) break;
        waits.push_back({id, reason});
    }
    waits.resize(std::min(waits.size(), most));
    return waits;
}

}  // namespace berth
