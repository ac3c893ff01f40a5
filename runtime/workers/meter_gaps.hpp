#pragma once

#include <map>
#include <variant>

#include "record/rows/rows.hpp"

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

    /// The rows that bring that worker's meters up to `now`, if they are more than `shortest`
    /// behind.
    [[nodiscard]] std::vector<record::Row> fill(WorkerId lost, Time now, Seconds shortest) {
        std::vector<record::Row> rows;
        for (auto& [meter, covered_to] : covered_to_[lost]) {
            if (now - covered_to <= shortest) continue;
            rows.emplace_back(
                record::EnergyRow{meter, covered_to, now, no_number, ReadingSource::missing});
            covered_to = now;
        }
        return rows;
    }

private:
    std::map<WorkerId, std::map<MeterId, Time>> covered_to_;
};

}  // namespace berth::runtime
