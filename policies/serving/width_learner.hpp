// Learns a replica's times for each width of row from the calls of that width alone, so that long
// inputs do not make short ones seem slow.
#pragma once

#include "policies/serving/latency_by_width.hpp"
#include "policies/serving/latency_learner.hpp"

namespace berth {

class WidthLearner {
public:
    /// A correction may make a replica seem so slow that it gets no calls, and so no further
    /// correction. One that is this old is therefore forgotten.
    static constexpr Seconds longest_life_of_a_correction = 10;

    explicit WidthLearner(const SharedLatencyModel& profile)
        : profile_(profile), models_(profile) {}

    /// Both return whether `models` has changed.
    bool add(Width width, std::size_t items, Seconds time, Time now);
    bool forget_old_corrections(Time now);

    [[nodiscard]] const LatencyByWidth& models() const { return models_; }

private:
    struct Learning {
        LatencyLearner learner;
        std::size_t calls = 0;
        Time corrected_at = -never;
    };

    SharedLatencyModel profile_;
    LatencyByWidth models_;
    std::map<Width, Learning> widths_;
};

}  // namespace berth
