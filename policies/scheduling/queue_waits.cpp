#include "policies/scheduling/queue_waits.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "policies/placement/packed.hpp"

namespace berth {
namespace {

/// The wait that all the jobs with one demand share.
using LaneWaits = std::map<Demand, Wait>;

LaneWaits lane_waits(const Refusals& refusals, const FreeSlots& free) {
    LaneWaits lanes;
    for (const Refusals::Entry& refusal : refusals.entries) {
        const auto [lane, is_new] = lanes.try_emplace(refusal.demand);
        if (!is_new && refusal.was_running) continue;
        Wait& wait = lane->second = refusal.wait;

        // Jobs that came later in the same decision may have taken the slots that were free.
        const std::size_t left = free.count_in(refusal.demand.pool);
        wait.free_slots = std::min(wait.free_slots, left);
        if (wait.reason != WaitReason::behind && left < refusal.demand.slots) {
            wait = {.reason = WaitReason::slots_busy, .free_slots = wait.free_slots};
        }
    }
    return lanes;
}

/// Marks the lanes whose jobs would fit if no slot rested.
void blame_rests(LaneWaits& lanes, FreeSlots free, const std::vector<RestingSlot>& resting) {
    for (const auto& [until, slot] : resting) {
        free.unbar(slot);
        for (auto& [demand, wait] : lanes) {
            if (!lacks_room(wait) || !pack(free, demand)) continue;
            wait.reason = WaitReason::resting;
            wait.until = until;
        }
    }
}

}  // namespace

std::vector<Wait> queue_waits(const ReadyQueue& queue, const Refusals& refusals,
                              const FreeSlots& free, const std::vector<RestingSlot>& resting,
                              std::size_t most) {
    LaneWaits lanes = lane_waits(refusals, free);
    if (!resting.empty()) blame_rests(lanes, free, resting);

    std::map<QueueKey, const ReadyQueue::Lanes::value_type*> heads;
    for (const auto& lane : queue.lanes()) heads.emplace(*lane.second.begin(), &lane);
    std::vector<Wait> waits;
    while (!heads.empty() && waits.size() < most) {
        auto head = heads.extract(heads.begin());
        const auto& [demand, keys] = *head.mapped();
        Wait& wait = waits.emplace_back(lanes[demand]);
        wait.job = head.key().job;
        if (lacks_room(wait) && wait.job == refusals.next_to_start) {
            wait.until = refusals.expected_start;
        }
        if (const auto next = keys.upper_bound(head.key()); next != keys.end()) {
            head.key() = *next;
            heads.insert(std::move(head));
        }
    }
    return waits;
}

}  // namespace berth
