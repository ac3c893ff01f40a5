// Formats 1 and 2 kept some facts only in sentences, or in the order of their rows. This gives
// their rows the columns that hold those facts now.
#pragma once

#include <map>

#include "record/rows/rows.hpp"

namespace berth::record {

class RowMigration {
public:
    /// Takes each row of an old journal in order, or of an old HDF5 file table by table. Such a
    /// file's attempts, study and service bear on its earlier tables, so they must pass through
    /// once beforehand. A row may pass through any number of times.
    void apply(Row& row);

private:
    struct Job {
        JobState state{};
        std::int32_t failures = 0;
        std::int32_t last_failed_attempt = no_number;
        std::int32_t attempt = no_number;
        Time stop_time = unknown;
    };

    void migrate(RunRow& row) const;
    void migrate(JobRow& row);
    void migrate(AttemptRow& row);

    RunKind command_{};
    std::map<JobId, Job> jobs_;
};

}  // namespace berth::record
