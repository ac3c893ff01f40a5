// What can be known of a job file apart from the run that it is for.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <vector>

#include "base/input/text_file.hpp"
#include "record/rows/rows.hpp"

namespace berth::launcher {

/// A CSV file that a sweep names.
struct SweepTable {
    std::filesystem::path path;
    Where where;
};

/// Throws InputError, as do the others.
[[nodiscard]] std::vector<SweepTable> sweep_tables_of(const record::SubmissionRow& source);

/// What a run's folder must withhold, to be no more readable than the file and its tables.
[[nodiscard]] mode_t withheld_by_submission(const record::SubmissionRow& source,
                                            const std::vector<SweepTable>& tables,
                                            const std::filesystem::path& folder);

/// A run that read a table from a pipe or a device would wait there, with all its jobs.
void require_plain_files(const std::vector<SweepTable>& tables);

/// Reads it as the run will, and takes any job that it refers to but lacks to be the run's.
/// Returns its tables.
[[nodiscard]] std::vector<SweepTable> check_submission(const record::SubmissionRow& source);

}  // namespace berth::launcher
