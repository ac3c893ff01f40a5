#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "policies/serving/histogram.hpp"
#include "record/rows/service_rows.hpp"

namespace berth::runtime {

/// Counts a language model's tokens, their times and their cost, by variant and kind of slot. Any
/// thread may use it.
class TokenMeter {
public:
    using Group = std::pair<std::string, std::string>;  ///< A variant and a device.

    struct Timing {
        LatencyHistogram to_first;
        LatencyHistogram between;
        Seconds to_first_sum = 0;
        Seconds between_sum = 0;
    };

    struct Cost {
        double joules = 0;
        double electricity_usd = 0;
        double co2_kg = 0;
    };

    struct Total {
        record::TokenRow tokens;
        Timing timing;
        Cost cost;
    };

    /// Only a stream has the two times, and one of a single token only the first.
    void note_answer(const record::TokenRow& tokens, std::optional<Seconds> to_first,
                     std::optional<Seconds> between);
    void note_cost(const Group& group, const Cost& cost);

    [[nodiscard]] std::map<Group, Total> totals() const;

    /// Each gives what has been noted since its last call.
    [[nodiscard]] std::map<Group, record::TokenRow> take_tokens();
    [[nodiscard]] std::map<Group, Timing> take_timings();

private:
    mutable std::mutex mutex_;
    std::map<Group, Total> totals_;
    std::map<Group, record::TokenRow> new_tokens_;
    std::map<Group, Timing> new_timings_;
};

}  // namespace berth::runtime
