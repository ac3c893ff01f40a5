#include "runtime/record/recorder.hpp"

#include <algorithm>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <utility>

#include <fmt/format.h>

#include "runtime/base/clock.hpp"
#include "runtime/base/errors.hpp"
#include "runtime/record/snapshot.hpp"

namespace berth {
namespace {

constexpr Seconds shortest_pause = 2;

/// A long run's snapshots grow, so the pause grows too and they stay under 5% of a core.
constexpr double pause_per_build_time = 20;

/// The journal goes to disk this often, however rare the snapshots become.
constexpr std::chrono::seconds sync_period{1};

JournalWriter claim(const RunFolder& folder) {
    try {
        create_directories(folder.root);
        return JournalWriter(folder.journal());
    } catch (const std::system_error& error) {
        folder.require_unused();
        throw InputError(fmt::format("{}: cannot be written: {}; give --out another folder",
                                     folder.root.string(), error.code().message()));
    }
}

}  // namespace

Recorder::Recorder(const RunFolder& folder) : folder_(folder), journal_(claim(folder)) {}

void Recorder::start_publishing() {
    publish();
    publisher_ = std::jthread([this](const std::stop_token& stop) { keep_publishing(stop); });
}

void Recorder::finish() {
    publisher_ = {};
    publish();
    journal_.sync();
}

void Recorder::publish() {
    flush();
    publish_snapshot(folder_.journal(), folder_.record());
}

void Recorder::keep_publishing(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any alarm;
    bool warned = false;
    Seconds due = monotonic_seconds() + shortest_pause;
    while (!alarm.wait_for(lock, stop, sync_period, [&] { return stop.stop_requested(); })) {
        journal_.sync();
        const Seconds start = monotonic_seconds();
        if (start < due) continue;
        try {
            publish_snapshot(folder_.journal(), folder_.record());
        } catch (const std::exception& error) {
            // The journal has everything, so the run goes on and the next turn tries again.
            if (!std::exchange(warned, true)) {
                const auto message = fmt::format("berth: warning: cannot update {}: {}\n",
                                                 folder_.record().string(), error.what());
                std::fputs(message.c_str(), stderr);
            }
        }
        due =
            start + std::max(shortest_pause, pause_per_build_time * (monotonic_seconds() - start));
    }
}

}  // namespace berth
