#include "record/storage/record_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "record/storage/recovery.hpp"
#include "record/storage/snapshot.hpp"

namespace berth::record {
namespace {

/// Given up when the disk is full, so that the run's last rows can be written.
constexpr const char* reserve_file = ".reserve";
constexpr std::size_t reserve_bytes = std::size_t{256} << 10U;
constexpr std::size_t block_bytes = 4096;

/// Short enough that hardly a job starts in a folder that has gone, and long enough to spare a
/// metadata server.
constexpr Seconds identity_check_period = 0.1;

/// Not with zeros, which some file systems do not store. NFS tells of a quota only at the end.
bool fill(const std::filesystem::path& path, std::size_t bytes) {
    Descriptor file = Descriptor::try_open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
    return file && file.write(std::string(bytes, '#')) && file.sync() && file.close();
}

/// HDF5 gives the system's words, but not its number.
bool tells_of_no_room(std::string_view message) {
    return std::ranges::any_of(std::array{ENOSPC, EDQUOT}, [&](int error) {
        return message.ends_with(std::generic_category().message(error));
    });
}

/// A row that, if it were lost, would have a job run again or not at all.
bool is_outcome(const Row& row) {
    const auto* attempt = std::get_if<AttemptRow>(&row);
    return attempt != nullptr
               ? attempt->state != JobState::running && attempt->state != JobState::interrupted
               : std::holds_alternative<SubmissionRow>(row);
}

Descriptor open_folder(const RunFolder& folder, bool must_be_new) {
    if (must_be_new) folder.require_unused();
    create_directories(folder.root);
    return Descriptor::open(folder.root, O_RDONLY | O_DIRECTORY);
}

}  // namespace

RecordFiles::RecordFiles(const RunFolder& folder, RunState* past) try
    : named_(folder),
      directory_(open_folder(folder, past == nullptr)),
      held_{directory_.path()},
      ownership_(held_.root, folder.root),
      journal_(open_journal(past)) {
    if (!fill(held_.root / reserve_file, reserve_bytes) && errno != EFBIG) {
        note_fault(errno_text());
    }
} catch (const std::system_error& error) {
    throw InputError(fmt::format("{}: cannot be written: {}; give --out another folder",
                                 folder.root.string(), error.code().message()));
}

JournalWriter RecordFiles::open_journal(RunState* past) {
    if (past == nullptr) {
        named_.require_unused();
        ownership_.note_outcomes_written(0);
        return JournalWriter(held_.journal());
    }
    const Recovery recovery = recover_journal(held_, named_, ownership_.inherited_outcomes());
    // A rebuilt journal has its rows at other bytes.
    if (recovery.was_rebuilt) ownership_.note_outcomes_written(recovery.journal_bytes);
    read_journal(held_.journal(), [&](const Row& row) { past->apply(row); });
    return JournalWriter(held_.journal(), recovery.journal_bytes);
}

void RecordFiles::append(const Row& row) {
    journal_.append(row);
    if (is_outcome(row)) unflushed_outcome_ = journal_.size();
}

bool RecordFiles::flush() {
    if (journal_.size() == flushed_) return true;
    if (const Seconds now = monotonic_seconds();
        now > identity_checked_at_ + identity_check_period) {
        identity_checked_at_ = now;
        check_identity();
    }
    if (is_usurped_) return false;
    if (!journal_.flush()) {
        note_fault(errno_text());
        if (!journal_.flush()) return false;
    }
    flushed_ = journal_.size();
    if (const auto end = std::exchange(unflushed_outcome_, std::nullopt)) {
        ownership_.note_outcomes_written(*end);
    }
    return !is_lost_;
}

bool RecordFiles::sync() {
    const std::uint64_t outcomes = ownership_.outcomes_written();
    const bool is_synced = journal_.file().sync();
    if (!is_synced) note_fault(errno_text());
    ownership_.beat(is_synced ? outcomes : 0);
    check_identity();
    return is_synced;
}

bool RecordFiles::publish() try {
    const std::uint64_t flushed = flushed_;
    const SnapshotDraft draft(held_.record());
    const std::uint64_t end =
        write_whole_snapshot(journal_.file().path(), held_.record(), draft.path());
    check_identity();
    if (is_usurped_) return false;
    draft.publish();
    if (end < flushed) note_fault(fmt::format("its journal is damaged at byte {}", end));
    return end >= flushed;
} catch (const std::exception& error) {
    check_identity();
    if (tells_of_no_room(error.what())) {
        const std::string_view message = error.what();
        note_fault(trim(message.substr(message.rfind(':') + 1)));
    } else if (!is_lost_ && !has_warned_.exchange(true)) {
        // The journal has everything, so the run goes on and the next turn tries again.
        warn_of_record(fmt::format("cannot update {}: {}", named_.record().string(), error.what()));
    }
    return false;
}

bool RecordFiles::finish() {
    check_identity();
    if (is_usurped_) return false;
    unlink((held_.root / reserve_file).c_str());
    std::ignore = flush();
    const bool is_synced = sync();
    if (!publish() || journal_.size() != flushed_) return false;
    ownership_.note_all_published();
    return is_synced && !is_lost_;
}

void RecordFiles::check() {
    check_identity();
    if (fault()) return;
    const std::filesystem::path trial = held_.root / ".trial";
    if (!fill(trial, block_bytes) && (errno == ENOSPC || errno == EDQUOT)) {
        note_fault(errno_text());
    }
    unlink(trial.c_str());
}

void RecordFiles::check_identity() {
    if (ownership_.is_usurped()) is_usurped_ = is_lost_ = true;
    if (!directory_.is_at(named_.root)) {
        is_lost_ = true;
        note_fault("it was moved or deleted");
    } else if (is_usurped_) {
        note_fault("another berth has taken it over, or its run.owner was removed");
    } else if (!journal_.file().is_at(held_.journal())) {
        note_fault("its journal was removed or replaced");
    }
}

std::optional<std::string> RecordFiles::fault() const {
    const std::scoped_lock lock(mutex_);
    return fault_;
}

void RecordFiles::note_fault(std::string_view cause) {
    if (!is_usurped_) unlink((held_.root / reserve_file).c_str());
    const std::scoped_lock lock(mutex_);
    if (!fault_) fault_ = fmt::format("{} cannot be written ({})", named_.root.string(), cause);
}

}  // namespace berth::record
