#include "record/storage/run_watch.hpp"

#include <fmt/format.h>

#include "base/errors.hpp"
#include "record/folder/ownership.hpp"
#include "record/state/closing.hpp"
#include "record/storage/journal.hpp"
#include "record/storage/record_reader.hpp"
#include "record/storage/recovery.hpp"

namespace berth::record {

RunWatch::RunWatch(RunFolder folder) : folder_(std::move(folder)) {
    if (std::error_code fault; exists(folder_.journal(), fault)) {
        refresh();
    } else if (fault) {
        throw InputError(fmt::format("{}: cannot be read: {}; ask the run's owner",
                                     folder_.root.string(), fault.message()));
    } else {
        const RecordReader reader(folder_.root);
        reader.for_every_row([&](const Row& row) { state_.apply(row); });
        close_in_memory(state_);
        folder_ = reader.folder();
    }
}

void RunWatch::refresh() {
    // In this order, so that a run that ended a moment ago does not pass for a killed one.
    is_live_ = has_live_owner(folder_.root);
    if (!exists(folder_.journal())) return;
    const OnRow add = [&](const Row& row) { state_.apply(row); };
    if (position_ > 0) {
        position_ = read_journal(folder_.journal(), add, position_);
        if (!is_live_) close_in_memory(state_);
        return;
    }
    const std::uint64_t published = published_bytes(folder_.record());
    state_ = {};
    position_ = read_journal(folder_.journal(), add);
    if (position_ < published) {
        state_ = {};
        position_ = read_around_damage(folder_.journal(), folder_.record(), add);
    }
    warn_if_damaged(folder_, position_);
    if (!is_live_) close_in_memory(state_);
}

}  // namespace berth::record
