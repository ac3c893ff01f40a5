// Tells a slot that fails jobs from jobs that fail.
//
// A broken slot is always the first to be free, so it would swallow the queue. After a failure a
// slot therefore rests, so that the retry goes elsewhere. Once several jobs that failed on it have
// succeeded on others, with no success on it between, it is faulty.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "policies/cluster/cluster.hpp"
#include "policies/core/time.hpp"

namespace berth {

using RestingSlot = std::pair<Time, SlotId>;  ///< A slot, after the time at which it wakes.

class SlotHealth {
public:
    explicit SlotHealth(std::size_t slot_count) : slot_count_(slot_count) {}

    /// Returns whether the slot is now to rest.
    [[nodiscard]] bool note_failure(SlotId slot, JobId job, bool will_retry, Time now);

    /// Returns the slots that have turned out to be faulty.
    [[nodiscard]] Slots note_success(JobId job, const Slots& slots);

    /// The job has started again, so no slot need rest for its sake.
    void note_start(JobId job, Time now);

    /// The job's user may have mended it, so its success would say nothing of where it failed.
    void forget(JobId job);

    /// Returns the slots whose rest is over by `now`.
    [[nodiscard]] Slots wake(Time now);
    [[nodiscard]] Time next_waking() const;

    /// The slots that rest now, the first to wake first.
    [[nodiscard]] std::vector<RestingSlot> resting() const;

private:
    struct Streak {
        std::size_t failures = 0;
        std::set<JobId> jobs;
        std::size_t succeeded_elsewhere = 0;
    };
    struct Rest {
        Time until = 0;
        std::optional<JobId> for_retry_of;
    };

    std::size_t slot_count_;
    std::size_t faulty_count_ = 0;
    std::map<SlotId, Streak> streaks_;
    std::map<SlotId, Rest> rests_;
};

}  // namespace berth
