#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "runtime/reading/reading.hpp"

namespace berth::runtime {

/// Follows the one of a script's counters that stands for its main work, and times its steps.
class Pace {
public:
    void add(const Count& count, Time now);

    /// A line for the steps since the last call, once they can be timed well or `is_last`.
    [[nodiscard]] std::optional<ReportLine> take(bool is_last);

private:
    struct Followed {
        Count latest;
        Time first_seen = 0;
        Time last_seen = 0;

        // The steps that are being timed.
        Time since = 0;
        std::int64_t steps = 0;
        int sightings = 0;
    };

    struct Rival {
        Time first_seen = 0;
        std::int64_t highest = 0;
    };

    [[nodiscard]] bool gives_way_to(const Count& count, Time now);
    void advance(Followed& followed, const Count& count, Time now);

    std::optional<Followed> followed_;
    /// The other counters that have been seen since the followed one last moved.
    std::map<std::pair<Count::Kind, std::string>, Rival> rivals_;
    bool has_given_steps_ = false;
    std::int64_t step_ = 0;
    std::int64_t untaken_ = 0;
};

}  // namespace berth::runtime
