#pragma once

#include <optional>

#include "policies/accounting/energy.hpp"

namespace berth::runtime {

/// Energy from samples of power, by trapezoids over the times at which they were really taken.
class PowerIntegral {
public:
    explicit PowerIntegral(Time start = 0) : reached_(start) {}

    /// A first sample stands for the time since the start. A sample that was taken before an edge
    /// but arrives after it is dropped.
    void add(Time now, double watts);

    /// Power can jump where a job starts or ends, and a trapezoid across the jump would give part
    /// of the job's energy to its neighbour. So the last sample is held up to the edge, and the
    /// next one back to it. False, and nothing is done, if there is no recent sample to hold.
    bool hold_to_edge(Time edge);

    /// The energy since the last that was taken; nothing unless it is known right up to `end`.
    [[nodiscard]] std::optional<Microjoules> take(Time end);

private:
    Time reached_;
    std::optional<double> last_watts_;
    Microjoules energy_ = 0;
};

}  // namespace berth::runtime
