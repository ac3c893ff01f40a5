#include "record/storage/recorder.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/clock.hpp"

namespace berth::record {
namespace {

constexpr Seconds shortest_pause = 2;

/// A long run's snapshots grow, so the pause grows too and they stay under 5% of a core.
constexpr double pause_per_build_time = 20;

/// False if the thread is to stop instead.
bool sleep_unless_stopped(const std::stop_token& stop, const Wakeup& wakeup, Seconds time) {
    const std::stop_callback wake(stop, [&] { wakeup.signal(); });
    std::array sources{wakeup.to_poll()};
    wait_for(sources, time);
    wakeup.clear();
    return !stop.stop_requested();
}

}  // namespace

Recorder::Recorder(const RunFolder& folder, RunState* past)
    : files_(folder, past), syncer_([this](const std::stop_token& stop) { keep_syncing(stop); }) {}

void Recorder::start_publishing() {
    flush();
    files_.publish();
    publisher_ = std::jthread([this](const std::stop_token& stop) { keep_publishing(stop); });
}

void Recorder::publish_soon() {
    flush();
    publishing_wanted_.signal();
}

void Recorder::finish() {
    publisher_ = {};
    const bool is_whole = files_.finish();
    syncer_ = {};
    if (!is_whole) throw RecordError(fault().value_or("its HDF5 file could not be written"));
}

/// On a thread apart from the snapshots, which can take longer than a heartbeat may be silent.
void Recorder::keep_syncing(const std::stop_token& stop) {
    const Wakeup stopping;
    while (sleep_unless_stopped(stop, stopping, Ownership::beat_period)) files_.sync();
}

void Recorder::keep_publishing(const std::stop_token& stop) {
    for (Seconds pause = shortest_pause; sleep_unless_stopped(stop, publishing_wanted_, pause);) {
        const Seconds start = monotonic_seconds();
        files_.publish();
        pause = std::max(shortest_pause, pause_per_build_time * (monotonic_seconds() - start));
    }
}

}  // namespace berth::record
