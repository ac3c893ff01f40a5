#pragma once

#include <map>
#include <variant>

#include "runtime/workers/run_log.hpp"

namespace berth::runtime {

/// Keeps the meters of a lost worker in the record: their time goes on, as missing.
class MeterGaps {
public:
    /// `row` is one that the meters' reader has sent.
    void note(WorkerId reader, const record::Row& row, Time now) {
        if (const auto* meter = std::get_if<record::MeterRow>(&row)) {
            covered_to_[reader].try_emplace(meter->meter, now);
        } else if (const auto* reading = std::get_if<record::EnergyRow>(&row)) {
            covered_to_[reader][reading->meter] = reading->end;
        }
    }

    /// Brings that worker's meters up to `now`, if they are more than `shortest` behind.
    void fill(WorkerId lost, Time now, Seconds shortest, RunLog& recorder) {
        for (auto& [meter, covered_to] : covered_to_[lost]) {
            if (now - covered_to <= shortest) continue;
            recorder.add(
                record::EnergyRow{meter, covered_to, now, no_number, ReadingSource::missing});
            covered_to = now;
        }
    }

private:
    std::map<WorkerId, std::map<MeterId, Time>> covered_to_;
};

}  // namespace berth::runtime
