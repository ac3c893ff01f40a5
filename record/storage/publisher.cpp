#include "record/storage/publisher.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "record/folder/held_folder.hpp"
#include "record/storage/table_io.hpp"

namespace berth::record {
namespace {

class MergeStopped : public std::exception {};

/// Writes the samples from `first` up to `end`: those that the files have, and then the view's.
void write_samples(Hdf5File& out, const RowCounts& first, const RowCounts& end,
                   std::span<const Segment> files, const RecordView* view,
                   const std::stop_token& stop = {}) {
    std::vector<TableWriter> writers;
    writers.reserve(table_count);
    for (const Table& table : tables()) {
        const std::size_t i = table.index;
        if (first.at(i) < end.at(i)) writers.emplace_back(out, table, first.at(i), end.at(i));
    }
    const auto check = [&] {
        if (stop.stop_requested()) throw MergeStopped();
    };
    for (const Segment& segment : files) {
        const Hdf5File source = Hdf5File::open(segment.path);
        for (TableWriter& writer : writers) {
            if (const auto stored = source.table(writer.table().name)) {
                writer.copy(*stored, segment.end.at(writer.table().index), check);
            }
        }
    }
    for (TableWriter& writer : writers) {
        const OnRow add = [&](const Row& row) { writer.add(row); };
        if (view != nullptr) view->read_all(writer.table(), add, writer.next_row());
        writer.finish();
    }
}

TableWriter compressing_writer(Hdf5File& out, const Table& table, const RecordView& view) {
    TextWidths widths(table);
    view.read_all(table, [&](const Row& row) { widths.add(row); });
    return {out, table, view.row_count(table), widths};
}

/// With the tables of samples that have no rows. A table of over `most_plain` rows is compressed.
void write_events(Hdf5File& out, const RecordView& view, std::uint64_t most_plain) {
    for (const Table& table : tables()) {
        const std::uint64_t count = view.row_count(table);
        if (table.holds_samples && count > 0) continue;
        TableWriter writer = count > most_plain ? compressing_writer(out, table, view)
                                                : TableWriter(out, table, 0, count);
        view.read_all(table, [&](const Row& row) { writer.add(row); });
        writer.finish();
    }
}

std::string encode_latest_samples(const RecordView& view) {
    RowEncoder encoder;
    std::string bytes;
    view.latest_samples().for_each([&](const Row& row) { encoder.encode(row, bytes); });
    return bytes;
}

/// The segments that a merge to that level replaces.
std::span<const Segment> below_level(const std::vector<Segment>& segments, int level) {
    return {std::ranges::find_if(segments, [&](const Segment& one) { return one.level < level; }),
            segments.end()};
}

std::uint64_t bytes_of(const std::vector<Segment>& segments) {
    std::uint64_t bytes = 0;
    for (const Segment& segment : segments) bytes += file_size(segment.path);
    return bytes;
}

/// What was appended while the view was sealed is written again by a compaction. In a flood of
/// rows that is much, so the journal first grows until it is only a small part.
bool is_worth_compacting(const RecordView& view, const JournalWriter& journal) {
    constexpr std::uint64_t least_dropped_per_byte_copied = 5;
    const std::uint64_t dropped = view.end() - journal.header().tail_position();
    const std::uint64_t copied = std::max(journal.end(), view.end()) - view.end();
    return dropped >= least_dropped_per_byte_copied * copied;
}

/// Whether the HDF5 file has all of the view's rows, in this build's columns.
bool is_published(const RecordView& view) {
    const std::optional<PublishedFile>& published = view.published();
    return published && published->position == view.end() &&
           published->header.run_id == view.run_id() &&
           published->header.schema == current_schema();
}

}  // namespace

Publisher::Publisher(RunFolder folder, BeforeChange before_change, const StorageLimits& limits)
    : folder_(std::move(folder)), before_change_(std::move(before_change)), limits_(limits) {}

void Publisher::take_over(const RecordView& view) {
    run_id_ = view.run_id();
    segments_ = find_segments(folder_.root, run_id_);
    // A crash of the node may have taken rows from the journal that a segment already had.
    std::erase_if(segments_,
                  [&](const Segment& one) { return !covers(view.sample_counts(), one.end); });
    if (!covers(end_of(segments_), view.sealed())) {
        if (!covers(end_of(view.sample_files()), view.sealed())) {
            throw Hdf5Error("some of its samples are neither in it nor in run.segments beside it");
        }
        segments_.clear();
    }
    remove_strays();
}

void Publisher::merge_if_due(const std::stop_token& stop) try {
    // Merging ever more at a time keeps both levels near the square root of the publications.
    const std::size_t lowest = below_level(segments_, 1).size();
    const std::size_t middle = below_level(segments_, top_segment_level).size() - lowest;
    if (lowest < std::clamp(2 * middle, limits_.least_merged, limits_.most_merged)) return;
    const int level = middle < limits_.most_of_level_1 ? 1 : top_segment_level;
    const std::span<const Segment> parts = below_level(segments_, level);
    Segment merged{segment_path(folder_.root, run_id_, level, parts.front().first), level,
                   parts.front().first, parts.back().end};
    // The journal may be given up for run.h5, which must then end where a segment does.
    if (merged.end != published_samples_) return;

    Draft draft(merged.path);
    Hdf5File file = Hdf5File::create(draft.path());
    write_samples(file, merged.first, merged.end, parts, nullptr, stop);
    file.close();
    draft.publish(before_change_);
    segments_.resize(segments_.size() - parts.size());
    segments_.push_back(std::move(merged));
    has_strays_ = true;
} catch (const MergeStopped&) {  // NOLINT(bugprone-empty-catch): the next leg merges them
}

bool Publisher::is_plain(const RecordView& view) const {
    return segments_.empty() && total_of(view.sample_counts()) <= limits_.most_plain_samples;
}

RecordView Publisher::view_of(const JournalWriter& journal) const {
    return {folder_.record(), journal.open_path(), RecordView::Prefer::journal};
}

std::uint64_t Publisher::publish(JournalWriter& journal) {
    const bool compacts = journal.has_tail_over(limits_.least_tail_bytes);
    const RecordView view = view_of(journal);
    publish(view, journal, compacts);
    return view.end();
}

void Publisher::publish(const RecordView& view, JournalWriter& journal, bool compacts) {
    // Rather nothing than less than there was, or rows that follow a gap.
    if (view.has_gap() || view.end() == 0) throw BrokenJournal();
    run_id_ = journal.header().run_id;
    const bool is_whole = is_plain(view);
    if (!is_whole) seal(view);
    std::optional<CheckpointDraft> checkpoint;
    if (compacts && is_worth_compacting(view, journal) && journal.is_in_place()) {
        write_checkpoint(view, checkpoint.emplace(folder_.journal(), run_id_));
    }
    write_hdf5(view, checkpoint ? checkpoint->header() : journal.header(), is_whole);
    if (checkpoint) journal.replace(*checkpoint, before_change_);
    if (has_strays_) remove_strays();
}

std::uint64_t Publisher::close(JournalWriter& journal) {
    const RecordView view = view_of(journal);
    const bool is_done = is_published(view) && view.published() && view.published()->is_whole;
    if (is_plain(view)) {
        publish(view, journal, journal.has_tail_over(limits_.least_tail_bytes));
        return view.end();
    }
    if (!is_done) {
        publish(view, journal, true);
        const std::optional<RunRow> leg = view.last_leg();
        const bool has_finished = leg && leg->state == LegState::finished;
        if (!has_finished && bytes_of(segments_) > limits_.most_bytes_joined_in_haste) {
            return view.end();
        }
        write_hdf5(view, journal.header(), true);
    }
    retire_segments();
    return view.end();
}

JournalHeader Publisher::rewrite(const RecordView& view) {
    CheckpointDraft checkpoint(folder_.journal(), view.run_id());
    run_id_ = checkpoint.header().run_id;
    write_checkpoint(view, checkpoint);
    const bool keeps_hdf5 = is_published(view) && !is_plain(view);
    if (!keeps_hdf5) write_hdf5(view, checkpoint.header(), true);
    checkpoint.draft().publish(before_change_);
    if (!keeps_hdf5) retire_segments();
    return checkpoint.header();
}

void Publisher::write_checkpoint(const RecordView& view, CheckpointDraft& checkpoint) const {
    const OnRow keep = [&](const Row& row) { checkpoint.add(row, EntryKind::rows); };
    view.read_events(keep);
    if (!is_plain(view)) {
        view.latest_samples().for_each(
            [&](const Row& row) { checkpoint.add(row, EntryKind::carried); });
        checkpoint.finish(view.end(), view.sample_counts());
        return;
    }
    for (const Table& table : tables()) {
        if (table.holds_samples) view.read_all(table, keep);
    }
    checkpoint.finish(view.end(), {});
}

/// A whole run.h5 is about to be replaced, and so becomes the first segment.
void Publisher::adopt_whole_file(const RecordView& view) {
    const std::vector<Segment> files = view.sample_files();
    if (files.size() != 1 || files.front().path != folder_.record()) {
        throw Hdf5Error("some of its samples are neither in it nor in run.segments beside it");
    }
    Segment whole = files.front();
    whole.path = segment_path(folder_.root, run_id_, whole.level, whole.first);
    Draft draft(whole.path);
    link_or_copy(folder_.record(), draft.path());
    draft.publish(before_change_);
    segments_ = {whole};
    has_strays_ = true;
}

void Publisher::seal(const RecordView& view) {
    if (segments_.empty()) create_directory(folder_.segments());
    if (!covers(end_of(segments_), view.sealed())) adopt_whole_file(view);
    const RowCounts first = end_of(segments_);
    if (!covers(view.sample_counts(), first)) throw BrokenJournal();
    if (first == view.sample_counts()) return;

    Segment sealed{segment_path(folder_.root, run_id_, 0, first), 0, first, view.sample_counts()};
    Draft draft(sealed.path);
    Hdf5File file = Hdf5File::create(draft.path());
    write_samples(file, sealed.first, sealed.end, {}, &view);
    file.close();
    draft.publish(before_change_);
    segments_.push_back(std::move(sealed));
}

void Publisher::write_hdf5(const RecordView& view, const JournalHeader& header, bool is_whole) {
    Draft draft(folder_.record());
    Hdf5File file = Hdf5File::create(
        draft.path(), is_whole ? Hdf5File::Readers::from_1_8 : Hdf5File::Readers::from_1_10);
    // A live leg's file is soon written again, so what grows with the queue is kept small in it.
    const std::optional<RunRow> leg = view.last_leg();
    const std::uint64_t most_plain =
        leg && std::isnan(leg->end) ? limits_.most_plain_events : UINT64_MAX;
    write_events(file, view, most_plain);
    if (is_whole) {
        write_samples(file, {}, view.sample_counts(),
                      segments_.empty() ? view.sample_files() : segments_, &view);
    } else {
        for (const Table& table : tables()) join_segments(file, table);
    }
    file.set_attribute(attribute::format_version, record_format_version);
    file.set_attribute(attribute::journal_position, static_cast<std::int64_t>(view.end()));
    file.set_bytes(attribute::journal_header, header.bytes());
    if (view.row_count(table_of<AttemptRow>()) <= most_plain) {
        file.set_bytes(attribute::latest_samples, encode_latest_samples(view));
    }
    file.close();
    draft.publish(before_change_);
    published_samples_ = view.sample_counts();
    published_events_ = 0;
    for (const Table& table : tables()) {
        if (!table.holds_samples) published_events_ += view.row_count(table);
    }
}

void Publisher::join_segments(Hdf5File& file, const Table& table) const {
    const std::size_t i = table.index;
    const std::uint64_t rows = end_of(segments_).at(i);
    if (rows == 0) return;
    std::vector<VirtualSource> sources;
    const auto add = [&](const std::filesystem::path& path, std::uint64_t first,
                         std::uint64_t end) {
        if (first < end) sources.push_back({path.lexically_relative(folder_.root), first, end});
    };
    for (const Segment& segment : segments_) {
        add(segment.path, segment.first.at(i), segment.end.at(i));
    }
    for (int level = 1; level <= top_segment_level; ++level) {
        const std::span<const Segment> parts = below_level(segments_, level);
        if (parts.empty()) continue;
        const RowCounts& first = parts.front().first;
        add(segment_path(folder_.root, run_id_, level, first), first.at(i), rows);
    }
    add(next_forwarder(), 0, rows);
    file.create_virtual_table(table.name, hdf5_columns_of(table), rows, sources);
}

/// A forwarder is a tiny file whose tables lead to those of run.h5. One is left each time that
/// run.h5 is made whole, for the readers that still have an earlier run.h5 open.
std::filesystem::path Publisher::next_forwarder() const {
    for (int number = 0;; ++number) {
        std::filesystem::path path =
            folder_.root /
            fmt::format(".{}.{}-{}", RunFolder{}.record().string(), folder_name(run_id_), number);
        if (!exists(path)) return path;
    }
}

/// Requires that run.h5 is whole.
void Publisher::retire_segments() {
    segments_.clear();
    if (!exists(folder_.segments())) return;
    Draft draft(next_forwarder());
    Hdf5File forwarder = Hdf5File::create(draft.path());
    for (const Table& table : tables()) {
        if (table.holds_samples) forwarder.link_table(table.name, RunFolder{}.record());
    }
    forwarder.close();
    draft.publish(before_change_);
    remove_strays();
}

void Publisher::remove_strays() {
    std::set<std::filesystem::path> wanted;
    for (const Segment& segment : segments_) wanted.insert(segment.path.filename());
    const HeldFolder run(folder_.root);
    const HeldFolder held = run.inner(RunFolder{}.segments());
    if (!held) return;
    for (const std::string& name : held.names()) {
        if (wanted.contains(name)) continue;
        before_change_();
        held.remove(name);
    }
    if (segments_.empty()) run.remove(RunFolder{}.segments());
    has_strays_ = false;
}

}  // namespace berth::record
