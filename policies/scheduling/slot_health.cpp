#include "policies/scheduling/slot_health.hpp"

#include <algorithm>

namespace berth {
namespace {

/// The most that a healthy slot loses to a job's own failure.
constexpr Seconds longest_rest = 10;

/// Fewer failures in a row, or fewer jobs cured by moving, happen by chance.
constexpr std::size_t telling_count = 3;

}  // namespace

bool SlotHealth::note_failure(SlotId slot, JobId job, bool will_retry, Time now) {
    Streak& streak = streaks_[slot];
    streak.jobs.insert(job);
    const bool is_suspect = ++streak.failures >= telling_count;
    // Where most slots fail, it is the jobs.
    const bool can_be_spared = 2 * (rests_.size() + faulty_count_ + 1) <= slot_count_;
    if (!can_be_spared || (!will_retry && !is_suspect)) return false;
    rests_[slot] = {now + longest_rest,
                    is_suspect && !will_retry ? std::nullopt : std::optional(job)};
    return true;
}

Slots SlotHealth::note_success(JobId job, const Slots& slots) {
    for (const SlotId slot : slots) streaks_.erase(slot);
    Slots faulty;
    for (auto& [slot, streak] : streaks_) {
        if (streak.jobs.erase(job) > 0 && ++streak.succeeded_elsewhere == telling_count) {
            faulty.push_back(slot);
            rests_.erase(slot);
            ++faulty_count_;
        }
    }
    return faulty;
}

void SlotHealth::forget(JobId job) {
    for (auto& [slot, streak] : streaks_) streak.jobs.erase(job);
}

void SlotHealth::note_start(JobId job, Time now) {
    for (auto& [slot, rest] : rests_) {
        if (rest.for_retry_of == job) rest.until = now;
    }
}

Slots SlotHealth::wake(Time now) {
    Slots woken;
    for (const auto& [slot, rest] : rests_) {
        if (rest.until <= now) woken.push_back(slot);
    }
    for (const SlotId slot : woken) rests_.erase(slot);
    return woken;
}

std::vector<RestingSlot> SlotHealth::resting() const {
    std::vector<RestingSlot> slots;
    slots.reserve(rests_.size());
    for (const auto& [slot, rest] : rests_) slots.emplace_back(rest.until, slot);
    std::ranges::sort(slots);
    return slots;
}

Time SlotHealth::next_waking() const {
    Time next = never;
    for (const auto& [slot, rest] : rests_) next = std::min(next, rest.until);
    return next;
}

}  // namespace berth
