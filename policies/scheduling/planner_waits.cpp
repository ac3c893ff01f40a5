// The planner's account of why its last decision left jobs waiting, and of what it will do next.
#include <algorithm>

#include "policies/placement/packed.hpp"
#include "policies/scheduling/planner.hpp"
#include "policies/scheduling/queue_waits.hpp"

namespace berth {

/// Without a reservation, the first job's start is known only if no smaller job can pass it.
void Planner::expect_a_start() {
    if (refusals_.next_to_start || queue_.size() == 0) return;
    const auto& [demand, keys] = *std::ranges::min_element(
        queue_.lanes(), std::less{}, [](const auto& lane) { return *lane.second.begin(); });
    const QueueKey first = *keys.begin();
    const auto is_smaller = [&its = demand](const auto& lane) {
        return lane.first.slots < its.slots || lane.first.ram_per_slot < its.ram_per_slot;
    };
    if (!rule_of(policy_->order).is_strict && std::ranges::any_of(queue_.lanes(), is_smaller)) {
        return;
    }
    refusals_.next_to_start = first.job;
    refusals_.expected_start = ranking_.without_trace(
        [&] { return expected_start_of(first, situation_at(decided_at_), free_); });
}

std::vector<Wait> Planner::waits(std::size_t most, std::vector<RestingSlot> resting) {
    expect_a_start();
    std::erase_if(resting, [&](const RestingSlot& rest) { return !unretired_.has(rest.second); });
    std::vector<Wait> waits = queue_waits(queue_, refusals_, free_, resting, most);
    for (Wait& wait : waits) widen(wait);
    return waits;
}

/// Admission knew only the pool that a plan left the job, and the user knows the one it asked for.
void Planner::widen(Wait& wait) const {
    const JobProgress& job = job_states_->jobs[wait.job];
    if (job.request.demand.pool == job.asked_pool) return;
    wait.free_slots = free_.count_in(job.asked_pool);
    if (!lacks_room(wait)) return;
    wait.reason =
        pack(free_, job.asked()) ? WaitReason::better_slot : why_not_packed(free_, job.asked());
}

std::vector<Wait> Planner::coming_preemptions(Time review_at, Time horizon) {
    // With rounds, the driver chooses when the reviews happen.
    if (review_at >= horizon || policy_->round || queue_.size() == 0) return {};
    // A plan may be drawn up anew before then.
    if (matcher_.is_needed()) return {};
    return ranking_.without_trace(
        [&] { return foresee_preemptions(situation_at(review_at), free_, horizon); });
}

}  // namespace berth
