#include "record/storage/segments.hpp"

#include <algorithm>
#include <optional>

#include <fmt/format.h>

#include "record/folder/run_folder.hpp"
#include "record/storage/table_io.hpp"

namespace berth::record {
namespace {

std::optional<Segment> segment_after(const std::filesystem::path& run, const std::string& run_id,
                                     const RowCounts& first) {
    for (int level = top_segment_level; level >= 0; --level) {
        Segment segment{segment_path(run, run_id, level, first), level, first, {}};
        if (std::error_code gone; !exists(segment.path, gone)) continue;
        try {
            std::ranges::transform(sample_counts_in(Hdf5File::open(segment.path)), first,
                                   segment.end.begin(), std::ranges::max);
        } catch (const Hdf5Error&) {
            continue;  // the segments that it was merged from may still be there
        }
        if (segment.end != first) return segment;
    }
    return std::nullopt;
}

}  // namespace

std::filesystem::path segment_path(const std::filesystem::path& run, const std::string& run_id,
                                   int level, const RowCounts& first) {
    return RunFolder{run}.segments() /
           fmt::format("{}-{}-{}.h5", folder_name(run_id), level, total_of(first));
}

std::vector<Segment> find_segments(const std::filesystem::path& run, const std::string& run_id) {
    std::vector<Segment> segments;
    while (auto next = segment_after(run, run_id, end_of(segments))) {
        segments.push_back(std::move(*next));
    }
    return segments;
}

RowCounts end_of(const std::vector<Segment>& segments) {
    return segments.empty() ? RowCounts{} : segments.back().end;
}

bool covers(const RowCounts& counts, const RowCounts& other) {
    return std::ranges::equal(counts, other, std::greater_equal());
}

}  // namespace berth::record
