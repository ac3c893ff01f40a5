#include "record/storage/record_view.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "record/storage/old_formats.hpp"
#include "record/storage/table_io.hpp"

namespace berth::record {
namespace {

std::optional<PublishedFile> try_to_open(const std::filesystem::path& path,
                                         std::string& fault) try {
    return PublishedFile(path);
} catch (const Hdf5Error& error) {
    fault = error.what();
    return std::nullopt;
}

/// These tables of an old HDF5 file bear on the migration of tables that come before them.
void prime_migration(const Hdf5File& file, RowMigration& migration) {
    for (const Table* table :
         {&table_of<AttemptRow>(), &table_of<StudyRow>(), &table_of<ServiceRow>()}) {
        if (const auto stored = file.table(table->name)) {
            read_rows(*stored, *table, 0, stored->row_count(),
                      [&](Row&& row) { migration.apply(row); });
        }
    }
}

}  // namespace

PublishedFile::PublishedFile(const std::filesystem::path& path) : file(Hdf5File::open(path)) {
    const auto version = file.attribute(attribute::format_version);
    const auto covered = file.attribute(attribute::journal_position);
    if (!version || !covered) throw Hdf5Error("it has no format version of berth's");
    if (std::cmp_greater(*version, record_format_version)) {
        throw InputError(fmt::format(
            "{}: has format version {}, and this berth reads up to {}; use a newer berth",
            path.string(), *version, record_format_version));
    }
    auto copy = std::cmp_greater(*version, last_old_format)
                    ? JournalHeader::parse(file.bytes(attribute::journal_header))
                    : JournalHeader::of_old_format(last_old_format);
    if (!copy) throw Hdf5Error("its copy of the journal's header is damaged");
    header = std::move(*copy);
    position = static_cast<std::uint64_t>(*covered);
    for (const Table& table : tables()) {
        if (!table.holds_samples) continue;
        if (const auto stored = file.table(table.name)) {
            samples.at(table.index) = stored->row_count();
            is_whole = is_whole && !stored->is_virtual();
        }
    }
}

// The HDF5 file is opened first, so that a live run's journal is never the older of the two.
RecordView::RecordView(std::filesystem::path hdf5, const std::filesystem::path& journal,
                       Prefer prefer)
    : hdf5_path_(std::move(hdf5)),
      published_(try_to_open(hdf5_path_, hdf5_fault_)),
      journal_(journal) {
    const std::optional<JournalHeader>& header = journal_.header();
    if (published_ && header && prefer == Prefer::hdf5 &&
        published_->position >= header->tail_position() &&
        header->offset_of(published_->position) == journal_.size()) {
        read_published(*published_, true);
        last_break_ = journal_.size();
        return;
    }
    if (!can_trust_journal() && published_) {
        const PublishedFile& file = *published_;
        read_published(file, false);
        read_past(file);
    }
}

bool RecordView::can_trust_journal() {
    const std::optional<JournalHeader>& header = journal_.header();
    if (!header) return false;
    run_id_ = header->run_id;
    samples_ = sealed_ = header->sealed_rows();
    read_journal();
    first_break_ = last_break_;
    return !has_gap_ && (!published_ || end_ >= published_->position);
}

void RecordView::read_journal() {
    const std::optional<JournalHeader>& header = journal_.header();
    if (!header) return;
    const OnRow on_row = [&](Row&& row) {
        if (header->is_old()) migration_.apply(row);
        add(row, last_break_);
    };
    const OnRow on_carried = [&](const Row& row) { latest_.add(row); };
    last_break_ = journal_.offset();
    while (journal_.read_entry(on_row, on_carried)) last_break_ = journal_.offset();
    events_.settle();
    has_gap_ = last_break_ < header->tail_offset;
    end_ = header->position_of(std::max(last_break_, header->tail_offset));
}

void RecordView::add(const Row& row, std::uint64_t offset) {
    latest_.add(row);
    if (!tables()[row.index()].holds_samples) {
        events_.add(row);
        return;
    }
    const std::uint64_t number = samples_.at(row.index())++;
    std::vector<Block>& blocks = blocks_.at(row.index());
    if (blocks.empty() ||
        (number - blocks.back().first >= rows_per_block && offset != last_entry_.at(row.index()))) {
        blocks.push_back({number, offset});
    }
    last_entry_.at(row.index()) = offset;
}

void RecordView::read_published(const PublishedFile& published, bool has_all_rows) {
    is_from_hdf5_ = true;
    has_gap_ = false;
    events_ = {};
    latest_ = {};
    migration_ = {};
    blocks_ = {};
    run_id_ = published.header.run_id;
    end_ = published.position;
    samples_ = sealed_ = published.samples;
    if (published.header.is_old()) prime_migration(published.file, migration_);
    for (const Table& table : tables()) {
        if (table.holds_samples) continue;
        const auto stored = published.file.table(table.name);
        if (!stored) continue;
        if (has_all_rows && !published.header.is_old() && stored->row_count() > rows_per_block) {
            events_left_in_hdf5_.at(table.index) = stored->row_count();
            continue;
        }
        read_rows(*stored, table, 0, stored->row_count(), [&](Row&& row) {
            if (published.header.is_old()) migration_.apply(row);
            events_.add(row);
        });
    }
    read_all(table_of<MetricNameRow>(), [&](const Row& row) { latest_.add(row); });
    unread_latest_ = {published.header.schema, published.file.bytes(attribute::latest_samples)};
}

void RecordView::read_past(const PublishedFile& published) {
    // An old header has no checksum, so only a whole entry after it vouches for it.
    const std::optional<JournalHeader>& own = journal_.header();
    if (!own || (own->is_old() && first_break_ == own->tail_offset)) {
        journal_.assume(published.header);
    }
    if (!own) return;
    if (published.position < own->tail_position()) {
        has_gap_ = true;
        return;
    }
    last_break_ = own->offset_of(published.position);
    if (last_break_ >= journal_.size()) return;
    std::ignore = latest_samples();  // the file's samples come before the journal's
    journal_.go_to(last_break_);
    read_journal();
}

std::optional<std::uint64_t> RecordView::damage() const {
    if (has_gap_) return first_break_;
    return journal_.ends_in_a_tear(last_break_) ? std::nullopt : std::optional(last_break_);
}

std::uint64_t RecordView::row_count(const Table& table) const {
    return table.holds_samples ? samples_.at(table.index)
                               : events_.count(table) + events_left_in_hdf5_.at(table.index);
}

std::uint64_t RecordView::read_some(const Table& table, std::uint64_t first,
                                    const OnRow& on_row) const {
    if (first >= row_count(table)) return 0;
    if (table.holds_samples) {
        return first < sealed_.at(table.index) ? read_sealed(table, first, on_row)
                                               : read_unsealed(table, first, on_row);
    }
    const std::uint64_t end = end_of_block(first, row_count(table));
    if (events_left_in_hdf5_.at(table.index) == 0) {
        events_.read(table, first, end, on_row);
    } else if (const auto stored = published_ ? published_->file.table(table.name) : std::nullopt) {
        read_rows(*stored, table, first, end, on_row);
    } else {
        throw Hdf5Error("it changed while it was being read");
    }
    return end - first;
}

void RecordView::read_all(const Table& table, const OnRow& on_row, std::uint64_t first) const {
    while (const std::uint64_t count = read_some(table, first, on_row)) first += count;
}

void RecordView::read_events(const OnRow& on_row) const {
    for (const Table& table : tables()) {
        if (!table.holds_samples) read_all(table, on_row);
    }
}

const LatestSamples& RecordView::latest_samples() const {
    if (!unread_latest_) return latest_;
    const auto [schema, rows] = *std::move(unread_latest_);
    unread_latest_.reset();
    const OnRow keep = [&](const Row& row) { latest_.add(row); };
    try {
        RowDecoder(schema).decode(rows, keep);
    } catch (const MalformedRow& error) {
        throw Hdf5Error(error.what());
    }
    // An old file does not say which they are.
    for (const Table& table : tables()) {
        if (rows.empty() && table.holds_samples) read_all(table, keep);
    }
    return latest_;
}

std::optional<RunRow> RecordView::last_leg() const {
    std::optional<RunRow> last;
    read_all(table_of<RunRow>(), [&](Row&& row) { last = std::get<RunRow>(std::move(row)); });
    return last;
}

bool RecordView::has_own_whole_file() const {
    return published_ && published_->is_whole &&
           (run_id_.empty() || published_->header.run_id == run_id_) &&
           covers(published_->samples, sealed_);
}

std::vector<Segment> RecordView::sample_files() const {
    if (run_id_.empty() || total_of(sealed_) == 0) return {};
    if (published_ && has_own_whole_file()) {
        return {{hdf5_path_, top_segment_level, {}, published_->samples}};
    }
    return find_segments(hdf5_path_.parent_path(), run_id_);
}

/// The writer may have merged the segments meanwhile, or made the HDF5 file whole. The rows are
/// then in another file, under the same numbers.
std::uint64_t RecordView::read_sealed(const Table& table, std::uint64_t first,
                                      const OnRow& on_row) const {
    constexpr int most_tries = 4;
    bool has_begun = false;
    const OnRow pass_on = [&](Row&& row) {
        has_begun = true;
        on_row(std::move(row));
    };
    for (int tries = 1;; ++tries) {
        try {
            return try_to_read_sealed(table, first, pass_on);
        } catch (const Hdf5Error&) {
            if (has_begun || tries == most_tries) throw;
        }
        segments_.reset();
        published_.reset();
        if (auto latest = try_to_open(hdf5_path_, hdf5_fault_)) {
            published_.emplace(std::move(*latest));
        }
    }
}

std::uint64_t RecordView::try_to_read_sealed(const Table& table, std::uint64_t first,
                                             const OnRow& on_row) const {
    const auto read_from = [&](const Hdf5File& file, std::uint64_t held) {
        const std::uint64_t end = end_of_block(first, std::min(held, sealed_.at(table.index)));
        const auto stored = file.table(table.name);
        if (!stored) throw Hdf5Error("a segment lacks its table " + table.name);
        read_rows(*stored, table, first, end, on_row);
        return end - first;
    };
    if (published_ && has_own_whole_file()) {
        return read_from(published_->file, published_->samples.at(table.index));
    }
    if (!segments_) segments_ = find_segments(hdf5_path_.parent_path(), run_id_);
    for (const Segment& segment : *segments_) {
        const std::uint64_t held = segment.end.at(table.index);
        if (first < held) return read_from(Hdf5File::open(segment.path), held);
    }
    throw Hdf5Error(fmt::format("{} from row {} on are neither in it nor in run.segments beside it",
                                table.name, first));
}

std::uint64_t RecordView::read_unsealed(const Table& table, std::uint64_t first,
                                        const OnRow& on_row) const {
    const std::vector<Block>& blocks = blocks_.at(table.index);
    const auto next = std::ranges::upper_bound(blocks, first, {}, &Block::first);
    const std::uint64_t end = next == blocks.end() ? samples_.at(table.index) : next->first;
    std::uint64_t number = std::prev(next)->first;
    // Gathered first, as the caller may read another table from within `on_row`.
    std::vector<Row> rows;
    rows.reserve(end - first);
    const OnRow keep = [&](Row&& row) {
        if (number++ >= first) rows.push_back(std::move(row));
    };
    journal_.go_to(std::prev(next)->offset);
    while (number < end) {
        if (!journal_.read_entry(keep, {}, &table)) {
            throw Hdf5Error("its journal changed while it was being read");
        }
    }
    for (Row& row : rows) on_row(std::move(row));
    return end - first;
}

}  // namespace berth::record
