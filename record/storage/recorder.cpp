#include "record/storage/recorder.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/clock.hpp"

namespace berth::record {
namespace {

constexpr Seconds shortest_pause = 2;

/// With the time to write it, the HDF5 file is then under a minute old.
constexpr Seconds longest_pause = 50;

/// Each publication writes all the events anew, so the pause grows with their number and the leg's
/// age, and sooner if there are only readings to add.
Seconds pause_for(RecordFiles::Backlog backlog, Seconds leg_age, std::uint64_t events) {
    if (backlog == RecordFiles::Backlog::long_tail) return shortest_pause;
    constexpr double events_per_second = 1000;
    const double share_of_age = backlog == RecordFiles::Backlog::readings ? 0.5 : 0.1;
    const Seconds pause =
        std::max(share_of_age * leg_age, static_cast<double>(events) / events_per_second);
    return std::clamp(pause, shortest_pause, longest_pause);
}

/// False if the thread is to stop instead.
bool sleep_unless_stopped(const std::stop_token& stop, const Wakeup& wakeup, Seconds time) {
    const std::stop_callback wake(stop, [&] { wakeup.signal(); });
    std::array sources{wakeup.to_poll()};
    wait_for(sources, time);
    wakeup.clear();
    return !stop.stop_requested();
}

}  // namespace

Recorder::Recorder(const RunFolder& folder, RunState* past, const StorageLimits& limits)
    : files_(folder, past, limits),
      syncer_([this](const std::stop_token& stop) { keep_syncing(stop); }) {}

bool Recorder::flush() {
    const bool is_kept = files_.flush();
    if (files_.backlog() == RecordFiles::Backlog::flood) backlog_grew_.signal();
    return is_kept;
}

void Recorder::start_publishing() {
    flush();
    if (files_.is_small()) {
        files_.publish();
    } else {
        publish_soon();
    }
    publisher_ = std::jthread([this](const std::stop_token& stop) { keep_publishing(stop); });
}

void Recorder::publish_soon() {
    flush();
    is_urgent_ = true;
    backlog_grew_.signal();
}

void Recorder::finish() {
    publisher_ = {};
    const bool is_whole = files_.finish();
    syncer_ = {};
    if (!is_whole) throw RecordError(fault().value_or("its HDF5 file could not be written"));
}

/// On a thread apart from the publications, which can take longer than a heartbeat may be silent.
void Recorder::keep_syncing(const std::stop_token& stop) {
    const Wakeup stopping;
    for (Seconds pause = Ownership::beat_period; sleep_unless_stopped(stop, stopping, pause);) {
        const Seconds start = monotonic_seconds();
        files_.sync();
        const Seconds spent = monotonic_seconds() - start;
        pause = std::max(Ownership::beat_period - spent, Ownership::beat_period / 4);
    }
}

void Recorder::keep_publishing(const std::stop_token& stop) {
    constexpr Seconds look_period = 0.5;
    const Wakeup stopping;
    const Seconds leg_start = monotonic_seconds();
    Seconds last_start = leg_start;
    while (sleep_unless_stopped(stop, backlog_grew_, look_period)) {
        const bool is_urgent = is_urgent_.exchange(false);
        const RecordFiles::Backlog backlog = files_.backlog();
        const Seconds now = monotonic_seconds();
        const Seconds pause = pause_for(backlog, last_start - leg_start, files_.published_events());
        const bool is_due =
            is_urgent || backlog == RecordFiles::Backlog::flood || now - last_start >= pause;
        if (backlog == RecordFiles::Backlog::none || !is_due) continue;
        last_start = now;
        if (!files_.publish(stop)) sleep_unless_stopped(stop, stopping, shortest_pause);
    }
}

}  // namespace berth::record
