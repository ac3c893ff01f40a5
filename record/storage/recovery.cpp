#include "record/storage/recovery.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "record/storage/record_reader.hpp"

namespace berth::record {
namespace {

bool is_in_mid_run(const RecordView& view) {
    const std::optional<RunRow> leg = view.last_leg();
    return !leg || std::isnan(leg->end);
}

/// Whether the journal is there, but ends before what the HDF5 file has of it.
bool is_cut_short(const RecordView& view) {
    const JournalReader& journal = view.journal();
    const std::optional<JournalHeader>& header = journal.header();
    return journal.exists() && header && journal.size() < header->offset_of(view.end());
}

[[noreturn]] void refuse_damaged(const RunFolder& shown, std::string_view fault, bool has_hdf5) {
    throw InputError(
        fmt::format("{}: {}, so jobs that have ended might run again; copy it again, or {}",
                    shown.journal().string(), fault,
                    has_hdf5 ? "remove it and run.owner to go on from run.h5, which is older"
                             : "give --out another folder"));
}

void require_every_outcome(const RecordView& view, const RunFolder& folder, const RunFolder& shown,
                           std::optional<std::uint64_t> outcomes_end) {
    const bool has_hdf5 = view.published().has_value();
    if (view.end() == 0 && exists(folder.record())) {
        throw InputError(
            fmt::format("{}: neither run.h5 nor run.journal can be read; copy them again",
                        shown.root.string()));
    }
    if (const auto offset = view.damage()) {
        refuse_damaged(shown, fmt::format("is damaged at byte {}", *offset), has_hdf5);
    }
    if (outcomes_end ? view.end() < *outcomes_end : is_cut_short(view) && is_in_mid_run(view)) {
        refuse_damaged(shown, view.journal().exists() ? "has been cut short" : "is missing",
                       has_hdf5);
    }
    // A kill leaves run.h5 and run.owner, so this is a copy that did not finish.
    if (!outcomes_end && !has_hdf5 && is_in_mid_run(view) &&
        view.row_count(table_of<AttemptRow>()) > 0) {
        throw InputError(fmt::format(
            "{}: breaks off in mid-run, and neither run.h5 nor run.owner can tell whether that is "
            "all of it, so jobs that have ended might run again; copy the folder again, or put an "
            "empty run.owner there to go on from this much",
            shown.journal().string()));
    }
}

/// Rewriting a later berth's record with this build's columns would drop the others.
void require_known_columns(const Schema& schema, const RunFolder& shown) {
    for (const TableLayout& layout : schema) {
        const Table* table = find_table(layout.name);
        for (const Column& column : layout.columns) {
            const auto is_same = [&](const Field& own) { return own.column.name == column.name; };
            if (table != nullptr && std::ranges::any_of(table->fields, is_same)) continue;
            throw InputError(
                fmt::format("{}: has the column {}.{}, which this berth would lose; use a newer "
                            "berth to resume it",
                            shown.root.string(), layout.name, column.name));
        }
    }
}

void keep_damaged_journal(const RunFolder& folder) {
    const std::filesystem::path kept = folder.journal() += ".damaged";
    remove(kept);
    link_or_copy(folder.journal(), kept);
}

}  // namespace

Recovery recover(const RunFolder& folder, const RunFolder& shown,
                 std::optional<std::uint64_t> outcomes_end, Publisher& publisher,
                 const OnRow& on_row) try {
    const RecordView view(folder.record(), folder.journal(), RecordView::Prefer::journal);
    require_every_outcome(view, folder, shown, outcomes_end);
    Recovery recovery{view.journal().header(), view.end(), {}};
    if (!recovery.header) return recovery;
    if (!recovery.header->is_old()) require_known_columns(recovery.header->schema, shown);

    if (view.is_from_hdf5() && view.journal().exists()) {
        recovery.warnings.push_back(fmt::format(
            "{} is damaged or cut at byte {}, and is restored from run.h5; the old one is kept "
            "as run.journal.damaged",
            shown.journal().string(), view.first_break()));
        keep_damaged_journal(folder);
    } else if (view.is_from_hdf5() && !outcomes_end && is_in_mid_run(view)) {
        recovery.warnings.push_back(fmt::format(
            "{} has no journal and was written in mid-run; jobs that ended after that run again",
            shown.record().string()));
    }
    view.read_events(on_row);
    view.latest_samples().for_each(on_row);

    if (!view.run_id().empty()) publisher.take_over(view);
    if (view.is_from_hdf5() || recovery.header->is_old() ||
        recovery.header->schema != current_schema()) {
        recovery.header = publisher.rewrite(view);
    }
    return recovery;
} catch (const Hdf5Error& error) {
    if (tells_of_no_room(error.what())) {
        throw InputError(fmt::format("{}: cannot be written: {}; make room, and resume again",
                                     shown.root.string(), error.what()));
    }
    reject_record(shown.record(), error.what());
}

}  // namespace berth::record
