#pragma once

#include <optional>
#include <vector>

#include "policies/scheduling/events.hpp"
#include "runtime/transport/messages.hpp"

namespace berth::runtime {

/// Sums up one attempt's reported steps for the scheduler, a window at a time.
class StepTimeWindow {
public:
    StepTimeWindow(JobId job, std::size_t ranks, Time start)
        : job_(job), start_(start), opened_(start), ranks_(ranks) {}

    /// Gives an event when this closes a window, in which every rank must have taken some steps.
    [[nodiscard]] std::optional<StepTimes> add(std::size_t rank, const Reported& reported);

private:
    struct Rank {
        double batch_share = 1;  ///< A slow rank that is given less to do is still slow.
        bool is_warm =
            false;  ///< The rank's first step, which pays for setting things up, is past.
        std::vector<Seconds> compute_seconds;
        std::vector<double> collective_shares;
    };

    [[nodiscard]] StepTimes close();

    JobId job_;
    Time start_;
    Time opened_;
    std::optional<Seconds> start_up_;
    std::uint32_t phase_ = 0;
    std::vector<Rank> ranks_;
};

}  // namespace berth::runtime
