// A replica's latency model, from its profile and then from the calls that it serves.
//
// A call's time is the typical one for its size, times a factor. The recent factors are the model's
// spread, and follow a change of speed within tens of calls; the typical times drift more slowly.
#pragma once

#include <deque>
#include <vector>

#include "policies/serving/latency_model.hpp"

namespace berth {

class LatencyLearner {
public:
    explicit LatencyLearner(const LatencyModel& profile);

    void add(std::size_t items, Seconds time);

    /// The model leaves out the slowest few factors, as one stall says little of the next call.
    [[nodiscard]] LatencyModel model() const;

private:
    struct Typical {
        std::size_t items = 0;
        Seconds time = 0;
    };

    std::vector<Typical> typical_;
    std::deque<double> factors_;
    double level_ = 1;  ///< A running centre of the factors.
};

}  // namespace berth
