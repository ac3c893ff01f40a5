#include "runtime/record/run_watch.hpp"

#include <cmath>

#include <fmt/format.h>

#include "runtime/base/clock.hpp"
#include "runtime/base/errors.hpp"
#include "runtime/devices/hardware.hpp"
#include "runtime/record/journal.hpp"
#include "runtime/record/record_reader.hpp"

namespace berth {
namespace {

/// A live run records energy every second. This leaves room for a slow file system.
constexpr Seconds longest_live_silence = 60;

}  // namespace

RunWatch::RunWatch(RunFolder folder) : folder_(std::move(folder)) {
    if (std::error_code fault; exists(folder_.journal(), fault)) {
        refresh();
    } else if (fault) {
        throw InputError(fmt::format("{}: cannot be read: {}; ask the run's owner",
                                     folder_.root.string(), fault.message()));
    } else {
        const RecordReader reader(folder_.root);
        reader.for_every_row([&](const Row& row) { digest_.add(row); });
        folder_ = reader.folder();
    }
}

void RunWatch::refresh() {
    read_on();
    is_live_ = shows_life();
    // A run that ended a moment ago must not pass for a killed one.
    if (!is_live_) read_on();
}

void RunWatch::read_on() {
    std::error_code absent;
    if (file_size(folder_.journal(), absent) < journal_header_bytes || absent) return;
    if (position_ == 0) digest_ = {};
    position_ =
        read_journal(folder_.journal(), [&](const Row& row) { digest_.add(row); }, position_);
}

bool RunWatch::shows_life() const {
    if (journal_is_locked(folder_.journal())) return true;
    if (digest_.legs.empty()) return false;
    const RunRow& leg = *std::prev(digest_.legs.end());
    return std::isnan(leg.end) && is_alive(folder_, leg, digest_.last_moment);
}

bool is_alive(const RunFolder& folder, const RunRow& leg, Time last_moment) {
    if (journal_is_locked(folder.journal())) return true;
    return leg.host != host_name() && Clock().now() - last_moment < longest_live_silence;
}

}  // namespace berth
