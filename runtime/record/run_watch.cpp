#include "runtime/record/run_watch.hpp"

#include <cmath>

#include "runtime/base/clock.hpp"
#include "runtime/devices/hardware.hpp"
#include "runtime/record/journal.hpp"
#include "runtime/record/record_reader.hpp"

namespace berth {
namespace {

/// A live run records energy every second. This leaves room for a slow file system.
constexpr Seconds longest_live_silence = 60;

}  // namespace

RunWatch::RunWatch(RunFolder folder) : folder_(std::move(folder)) {
    if (std::error_code absent; exists(folder_.journal(), absent)) {
        refresh();
    } else {
        RecordReader(folder_.root).for_every_row([&](const Row& row) { digest_.add(row); });
    }
}

void RunWatch::refresh() {
    std::error_code absent;
    if (file_size(folder_.journal(), absent) < journal_header_bytes || absent) return;
    if (position_ == 0) digest_ = {};
    position_ =
        read_journal(folder_.journal(), [&](const Row& row) { digest_.add(row); }, position_);
}

bool RunWatch::is_live() const {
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
