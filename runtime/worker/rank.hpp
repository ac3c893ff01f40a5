#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "runtime/base/clock.hpp"
#include "runtime/base/scratch_folder.hpp"
#include "runtime/control/messages.hpp"
#include "runtime/process/spawner.hpp"
#include "runtime/worker/report_tail.hpp"

namespace berth {

using SendNews = std::function<void(News)>;

/// A worker's end of one running rank: passes on what its keeper and its report file say.
/// Destroying it kills whatever is left of the rank.
class Rank {
public:
    Rank(const AssignedSlot& slot, RankPlan plan, const Environment& environment,
         const Spawner& spawner, const Clock& clock, const SendNews& send);

    [[nodiscard]] pollfd to_poll() const { return keeper_.to_poll(); }

    void stop(Seconds grace) const { keeper_.send(StopRequest{grace}); }

    /// Call when the keeper's descriptor is ready.
    void hear_keeper();

    /// Call when `due`. Returns true once all is passed on, RankEnded last.
    [[nodiscard]] bool pass_on_reports();
    [[nodiscard]] Time due() const { return due_; }

private:
    SlotId slot_;
    const Clock* clock_;
    const SendNews* send_;
    std::unique_ptr<ScratchFolder> scratch_;
    ReportTail reports_;
    Channel keeper_;
    CpuUsed cpu_used_;
    std::optional<ProcessExit> exit_;
    Time due_;
};

}  // namespace berth
