#include "runtime/record/recorder.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <utility>

#include <fmt/format.h>

#include "runtime/base/clock.hpp"
#include "runtime/base/errors.hpp"
#include "runtime/devices/hardware.hpp"
#include "runtime/record/record_reader.hpp"
#include "runtime/record/snapshot.hpp"

namespace berth {
namespace {

constexpr Seconds shortest_pause = 2;

/// A long run's snapshots grow, so the pause grows too and they stay under 5% of a core.
constexpr double pause_per_build_time = 20;

/// The journal goes to disk this often, however rare the snapshots become.
constexpr std::chrono::seconds sync_period{1};

/// Given up when the disk is full, so that the run's last rows can be written.
constexpr std::size_t reserve_bytes = std::size_t{256} << 10U;
constexpr std::size_t block_bytes = 4096;

/// A live run adds to its journal every second.
constexpr std::chrono::seconds time_to_show_life{4};

std::filesystem::path reserve_of(const RunFolder& folder) {
    return folder.root / ".reserve";
}

/// Not zeros, which some file systems do not store.
bool fill(const std::filesystem::path& path, std::size_t bytes) {
    const Descriptor file = Descriptor::try_open(path, O_WRONLY | O_CREAT | O_TRUNC);
    return file && file.write(std::string(bytes, '#'));
}

void warn_unpublished(const RunFolder& folder, const std::exception& error) {
    const auto message = fmt::format("berth: warning: cannot update {}: {}\n",
                                     folder.record().string(), error.what());
    std::fputs(message.c_str(), stderr);
}

/// For a finished run of which only the HDF5 file was kept.
void restore_journal(const RunFolder& folder) {
    const std::filesystem::path draft = folder.root / fmt::format(".journal.{}", getpid());
    JournalWriter journal(draft);
    RecordReader(folder.root).for_every_row([&](const Row& row) {
        journal.append(row);
        if (!journal.flush()) throw_errno("cannot write " + draft.string());
    });
    journal.sync();
    rename(draft, folder.journal());
}

/// Some file systems keep a lock to its own node, so a run on another is told by its writing.
void require_no_life_elsewhere(const RunFolder& folder) {
    RunRow last{.end = 0};
    const auto note_legs = [&](const Row& row) {
        if (const auto* leg = std::get_if<RunRow>(&row)) last = *leg;
    };
    const std::uint64_t read = read_journal(folder.journal(), note_legs);
    if (!std::isnan(last.end) || last.host == host_name()) return;
    std::this_thread::sleep_for(time_to_show_life);
    if (read_journal(folder.journal(), note_legs, read) > read) throw_in_use(folder.journal());
}

JournalWriter claim(const RunFolder& folder, RunDigest* past) {
    try {
        create_directories(folder.root);
        if (past == nullptr) return JournalWriter(folder.journal());
        if (!exists(folder.journal()) && exists(folder.record())) restore_journal(folder);
        if (exists(folder.journal()) && file_size(folder.journal()) >= journal_header_bytes) {
            require_no_life_elsewhere(folder);
        }
        return JournalWriter(folder.journal(), [&](const Row& row) { past->add(row); });
    } catch (const std::system_error& error) {
        if (past == nullptr) folder.require_unused();
        throw InputError(fmt::format("{}: cannot be written: {}; give --out another folder",
                                     folder.root.string(), error.code().message()));
    }
}

}  // namespace

Recorder::Recorder(const RunFolder& folder, RunDigest* past)
    : folder_(folder), journal_(claim(folder, past)) {
    if (!fill(reserve_of(folder), reserve_bytes) && errno != EFBIG) note_fault(errno_text());
    if (past == nullptr) return;
    close_what_was_left_open(*past);
    numbering_ = Renumbering(*past);
    earlier_metrics_ = past->metric_names;
}

void Recorder::close_what_was_left_open(RunDigest& past) {
    const Time end = past.last_moment;
    const auto close = [&](const Row& row) {
        amend(row);
        past.add(row);
    };
    for (const JobDigest& job : past.jobs) {
        if (job.last_attempt && job.last_attempt->state == JobState::running) {
            AttemptRow attempt = *job.last_attempt;
            attempt.state = JobState::interrupted;
            attempt.end = end;
            close(attempt);
        }
        // The kill may have come between an attempt's last row and its job's.
        if (job.last_attempt && job.row.state == JobState::running) {
            JobRow row = job.row;
            row.state = job.last_attempt->state == JobState::succeeded ? JobState::succeeded
                                                                       : JobState::interrupted;
            close(row);
        }
    }
    for (RunRow leg : past.legs) {
        if (!std::isnan(leg.end)) continue;
        leg.state = RunState::interrupted;
        leg.end = end;
        leg.note = "It was killed.";
        close(leg);
    }
}

void Recorder::add(Row row) {
    numbering_.apply(row);
    amend(row);
}

void Recorder::amend(const Row& row) {
    journal_.append(row);
    for (const auto& watcher : watchers_) watcher(row);
}

bool Recorder::flush() {
    if (has_failed_to_publish_.exchange(false)) check_room();
    if (journal_.flush()) return true;
    note_fault(errno_text());
    return journal_.flush();
}

void Recorder::check_room() {
    const std::filesystem::path trial = folder_.root / ".trial";
    if (!fault_ && !fill(trial, block_bytes) && (errno == ENOSPC || errno == EDQUOT)) {
        note_fault(errno_text());
    }
    unlink(trial.c_str());
}

void Recorder::note_fault(const std::string& cause) {
    if (fault_) return;
    fault_ = fmt::format("{} cannot be written ({})", folder_.root.string(), cause);
    unlink(reserve_of(folder_).c_str());
}

void Recorder::start_publishing() {
    publish();
    publisher_ = std::jthread([this](const std::stop_token& stop) { keep_publishing(stop); });
}

void Recorder::finish() {
    publisher_ = {};
    unlink(reserve_of(folder_).c_str());
    publish();
    journal_.sync();
}

void Recorder::publish() {
    flush();
    try {
        publish_snapshot(folder_.journal(), folder_.record());
    } catch (const std::exception& error) {
        warn_unpublished(folder_, error);
    }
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
            has_failed_to_publish_ = true;
            if (!std::exchange(warned, true)) warn_unpublished(folder_, error);
        }
        due =
            start + std::max(shortest_pause, pause_per_build_time * (monotonic_seconds() - start));
    }
}

}  // namespace berth
