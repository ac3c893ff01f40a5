#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "runtime/control/messages.hpp"
#include "runtime/record/recorder.hpp"

namespace berth {

/// Turns the lines that ranks report into rows of steps and metrics.
class StepLog {
public:
    /// A job that makes up a name on every line must not fill the coordinator's memory.
    static constexpr std::size_t most_metric_names = 10'000;

    StepLog(Recorder& recorder, std::size_t slot_count);

    /// A new rank has the slot.
    void reset(SlotId slot) { last_step_[slot] = no_number; }

    /// False if a metric was dropped for being one name too many.
    [[nodiscard]] bool add(const RankId& rank, const Reported& reported);

private:
    [[nodiscard]] std::optional<std::int32_t> number_of(const std::string& metric);

    Recorder* recorder_;
    IdVector<SlotId, std::int64_t> last_step_;
    std::map<std::string, std::int32_t> metric_numbers_;
};

}  // namespace berth
