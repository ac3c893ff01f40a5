// What a run's jobs come to once sweeps and [defaults] are expanded. It is counted beforehand, so
// that a few lines cannot fill the coordinator's memory.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace berth::launcher {

class JobSection;
class Setting;
class Sweep;

inline constexpr std::size_t most_jobs = 1'000'000;
inline constexpr std::size_t most_name_bytes = std::size_t{64} << 20U;

/// In doubles, as a sweep's size is.
struct JobTally {
    double jobs = 0;
    double name_bytes = 0;
    double values = 0;  ///< Swept values, and names of awaited jobs.
    double command_bytes = 0;
    double csv_bytes = 0;

    /// `placeholders` has one for each use, in order. Throws InputError past a limit.
    void add(const JobSection& job, const Sweep& sweep,
             const std::vector<std::string>& placeholders);
};

/// Counts a file's [[job]] tables, each with its own copy of [defaults]. Throws InputError.
void require_job_tables_within_limits(const Setting& root);

}  // namespace berth::launcher
