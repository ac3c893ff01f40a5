#include "record/storage/record_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "record/storage/recovery.hpp"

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

/// A row that comes every second or two even while nothing happens.
bool is_reading(const Row& row) {
    return std::holds_alternative<EnergyRow>(row) || std::holds_alternative<CpuUseRow>(row) ||
           std::holds_alternative<UtilisationRow>(row) || std::holds_alternative<BudgetRow>(row);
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

RecordFiles::RecordFiles(const RunFolder& folder, RunState* past, const StorageLimits& limits) try
    : named_(folder),
      directory_(open_folder(folder, past == nullptr)),
      held_{directory_.path()},
      ownership_(held_.root, folder.root),
      publisher_(
          held_,
          [this] {
              if (ownership_.is_usurped()) throw std::runtime_error("the folder was taken over");
          },
          limits),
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
    Recovery recovery = recover(held_, named_, ownership_.inherited_outcomes(), publisher_,
                                [&](const Row& row) { past->apply(row); });
    warnings_ = std::move(recovery.warnings);
    if (!recovery.header) return JournalWriter(held_.journal());
    return {held_.journal(), std::move(*recovery.header), recovery.end};
}

void RecordFiles::append(const Row& row) {
    journal_.append(row);
    has_unflushed_outcome_ = has_unflushed_outcome_ || is_outcome(row);
    has_unflushed_progress_ = has_unflushed_progress_ || !is_reading(row);
}

bool RecordFiles::flush() {
    if (!journal_.has_unflushed()) return true;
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
    if (std::exchange(has_unflushed_progress_, false)) progress_end_ = journal_.end();
    if (std::exchange(has_unflushed_outcome_, false)) {
        ownership_.note_outcomes_written(journal_.end());
    }
    return !is_lost_;
}

bool RecordFiles::sync() {
    const std::uint64_t outcomes = ownership_.outcomes_written();
    const bool is_synced = journal_.sync();
    if (!is_synced) note_fault(errno_text());
    ownership_.beat(is_synced ? outcomes : 0);
    check_identity();
    return is_synced;
}

RecordFiles::Backlog RecordFiles::backlog() const {
    const std::uint64_t published = published_end_;
    const std::uint64_t least_tail = publisher_.limits().least_tail_bytes;
    if (journal_.end() <= published) return Backlog::none;
    if (journal_.has_tail_over(least_tail)) {
        return journal_.end() - published < least_tail ? Backlog::long_tail : Backlog::flood;
    }
    return progress_end_ > published_end_ ? Backlog::rows : Backlog::readings;
}

bool RecordFiles::is_small() const {
    const JournalHeader& header = journal_.header();
    return total_of(header.sealed_rows()) == 0 &&
           header.offset_of(journal_.end()) < publisher_.limits().least_tail_bytes;
}

bool RecordFiles::publish(const std::stop_token& stop) {
    try {
        publisher_.merge_if_due(stop);
    } catch (const std::exception& error) {
        note_failure(error.what());
    }
    return !stop.stop_requested() && try_to_publish([&] { return publisher_.publish(journal_); });
}

bool RecordFiles::try_to_publish(const std::function<std::uint64_t()>& publish) try {
    const std::uint64_t flushed = journal_.end();
    check_identity();
    if (is_usurped_) return false;
    const std::uint64_t end = publish();
    published_end_ = end;
    if (end < flushed) {
        note_fault(
            fmt::format("its journal is damaged at byte {}", journal_.header().offset_of(end)));
    }
    return end >= flushed;
} catch (const BrokenJournal& error) {
    note_fault(error.what());
    return false;
} catch (const std::exception& error) {
    note_failure(error.what());
    return false;
}

void RecordFiles::note_failure(std::string_view message) {
    check_identity();
    if (tells_of_no_room(message)) {
        const std::string_view cause = message.substr(0, message.find(" ["));
        note_fault(trim(cause.substr(cause.rfind(':') + 1)));
    } else if (!is_lost_ && !has_warned_.exchange(true)) {
        // The journal has everything, so the run goes on and the next turn tries again.
        const std::scoped_lock lock(mutex_);
        warnings_.push_back(fmt::format("cannot update {}: {}", named_.record().string(), message));
    }
}

std::vector<std::string> RecordFiles::take_warnings() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(warnings_, {});
}

bool RecordFiles::finish() {
    check_identity();
    if (is_usurped_) return false;
    unlink((held_.root / reserve_file).c_str());
    std::ignore = flush();
    const bool is_synced = sync();
    const bool is_published = try_to_publish([&] { return publisher_.close(journal_); });
    if (!is_published || journal_.has_unflushed()) return false;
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
    } else if (!journal_.is_in_place()) {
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
