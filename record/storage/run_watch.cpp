#include "record/storage/run_watch.hpp"

#include <utility>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "record/folder/ownership.hpp"
#include "record/state/closing.hpp"
#include "record/storage/record_reader.hpp"
#include "record/storage/record_view.hpp"

namespace berth::record {

RunWatch::RunWatch(RunFolder folder) : folder_(std::move(folder)) {
    std::error_code fault;
    if (exists(folder_.journal(), fault)) {
        is_live_ = has_live_owner(folder_.root);
    } else if (fault) {
        throw InputError(fmt::format("{}: cannot be read: {}; ask the run's owner",
                                     folder_.root.string(), fault.message()));
    }
    read_afresh();
}

void RunWatch::refresh() {
    // In this order, so that a run that ended a moment ago does not pass for a killed one.
    const bool was_live = std::exchange(is_live_, has_live_owner(folder_.root));
    if (!exists(folder_.journal())) return;
    // What was closed in memory may be closed otherwise by a leg that has started since.
    if (!was_live || !read_on()) {
        read_afresh();
    } else if (!is_live_) {
        close_in_memory(state_);
    }
}

void RunWatch::read_afresh() {
    const RecordReader reader(folder_.root, true);
    state_ = {};
    const OnRow apply = [&](const Row& row) { state_.apply(row); };
    reader.for_events(apply);
    reader.for_latest_samples(apply);
    if (!is_live_) close_in_memory(state_);
    folder_ = reader.folder();
    warnings_ = reader.warnings();
    run_id_ = reader.view_->run_id();
    position_ = reader.view_->end();
}

/// False if the rows that follow are not in the journal's tail, as when it has been compacted.
bool RunWatch::read_on() {
    JournalReader journal(folder_.journal());
    const std::optional<JournalHeader>& header = journal.header();
    if (!header || header->run_id != run_id_ || position_ < header->tail_position()) return false;
    // The rows of an old format are migrated in the light of all before them.
    if (header->is_old()) return position_ >= journal.size();
    journal.go_to(header->offset_of(position_));
    const OnRow apply = [&](const Row& row) { state_.apply(row); };
    while (journal.read_entry(apply)) position_ = header->position_of(journal.offset());
    return true;
}

}  // namespace berth::record
