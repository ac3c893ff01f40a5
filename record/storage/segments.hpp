// Sealed samples: immutable HDF5 files in run.segments, each with the rows that follow the one
// before it. A segment is named by its run, its level, and how many samples come before it. So the
// segments are found without a list, and the name of a merge is known before it is made.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "record/storage/schema.hpp"

namespace berth::record {

/// Samples are sealed at level 0. A merge to a level replaces all the segments below that level.
inline constexpr int top_segment_level = 2;

struct Segment {
    std::filesystem::path path;
    int level = 0;
    RowCounts first{};
    RowCounts end{};
};

[[nodiscard]] std::filesystem::path segment_path(const std::filesystem::path& run,
                                                 const std::string& run_id, int level,
                                                 const RowCounts& first);

/// In order, from the run's first sample up to the first that no readable segment holds.
[[nodiscard]] std::vector<Segment> find_segments(const std::filesystem::path& run,
                                                 const std::string& run_id);

[[nodiscard]] RowCounts end_of(const std::vector<Segment>& segments);

/// Whether `counts` has at least the rows of `other` in every table.
[[nodiscard]] bool covers(const RowCounts& counts, const RowCounts& other);

}  // namespace berth::record
