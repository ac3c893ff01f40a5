#include "record/storage/recovery.hpp"

#include <cmath>
#include <cstdio>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/scratch_folder.hpp"
#include "record/folder/ownership.hpp"
#include "record/storage/record_reader.hpp"
#include "record/storage/snapshot.hpp"

namespace berth::record {
namespace {

std::uint64_t whole_bytes_from(const std::filesystem::path& journal, std::uint64_t from) {
    return read_journal(journal, [](const Row& /*row*/) {}, from);
}

/// Returns where the rows of the old journal end.
std::uint64_t write_mended_journal(const std::filesystem::path& journal,
                                   const std::filesystem::path& hdf5,
                                   const std::filesystem::path& out) {
    constexpr std::uint64_t bytes_per_write = 1U << 16U;
    JournalWriter mended(out);
    std::uint64_t flushed = 0;
    const std::uint64_t end = read_around_damage(journal, hdf5, [&](const Row& row) {
        mended.append(row);
        if (mended.size() < flushed + bytes_per_write) return;
        if (!mended.flush()) throw_errno("cannot write " + out.string());
        flushed = mended.size();
    });
    if (!mended.flush() || !mended.file().sync()) throw_errno("cannot write " + out.string());
    return end;
}

/// Whether the run went on after the HDF5 file was written.
bool is_from_mid_run(const std::filesystem::path& hdf5) {
    const std::vector<RunRow> legs = RecordReader::without_journal(hdf5).all<RunRow>();
    return legs.empty() || std::isnan(legs.back().end);
}

/// Whether jobs have run in a leg that has no end.
bool breaks_off_in_mid_run(const std::filesystem::path& journal) {
    bool is_open = false;
    bool has_attempts = false;
    read_journal(journal, [&](const Row& row) {
        if (const auto* leg = std::get_if<RunRow>(&row)) is_open = std::isnan(leg->end);
        has_attempts |= std::holds_alternative<AttemptRow>(row);
    });
    return is_open && has_attempts;
}

[[noreturn]] void refuse_damaged(const RunFolder& shown, std::string_view fault,
                                 bool has_snapshot) {
    throw InputError(
        fmt::format("{}: {}, so jobs that have ended might run again; copy it again, or {}",
                    shown.journal().string(), fault,
                    has_snapshot ? "remove it and run.owner to go on from run.h5, which is older"
                                 : "give --out another folder"));
}

/// The HDF5 file names a byte of its journal, so the two are replaced while there is no journal.
/// A kill in between leaves a folder that is refused or rebuilt, and never one that is misread.
std::uint64_t rebuild_journal(const RunFolder& folder) {
    const std::filesystem::path draft = folder.root / ".run.journal.draft";
    write_mended_journal(folder.journal(), folder.record(), draft);
    const SnapshotDraft snapshot(folder.record());
    const std::uint64_t size = write_snapshot(draft, snapshot.path());
    if (exists(folder.journal())) rename(folder.journal(), folder.journal() += ".damaged");
    snapshot.publish();
    rename(draft, folder.journal());
    return size;
}

}  // namespace

std::uint64_t published_bytes(const std::filesystem::path& hdf5) try {
    return RecordReader::journal_bytes_in(Hdf5File::open(hdf5), hdf5);
} catch (const Hdf5Error&) {
    return 0;
}

std::uint64_t read_around_damage(const std::filesystem::path& journal,
                                 const std::filesystem::path& hdf5, const OnRow& on_row) {
    const RecordReader published = RecordReader::without_journal(hdf5);
    published.for_every_row(on_row);
    return read_journal(journal, on_row, published.journal_bytes());
}

std::uint64_t write_whole_snapshot(const std::filesystem::path& journal,
                                   const std::filesystem::path& published,
                                   const std::filesystem::path& out) {
    const std::uint64_t covered = published_bytes(published);
    if (const std::uint64_t end = write_snapshot(journal, out); end >= covered) return end;
    const ScratchFolder scratch;
    const std::filesystem::path mended = scratch.path() / "run.journal";
    const std::uint64_t end = write_mended_journal(journal, published, mended);
    write_snapshot(mended, out, end);
    return end;
}

void warn_if_damaged(const RunFolder& folder, std::uint64_t whole_bytes) {
    if (has_live_owner(folder.root) || ends_in_a_tear(folder.journal(), whole_bytes) ||
        whole_bytes_from(folder.journal(), whole_bytes) > whole_bytes) {
        return;
    }
    if (whole_bytes == 0) {
        throw InputError(fmt::format(
            "{}: is not a journal that this berth can read; use a newer berth, or move it away",
            folder.journal().string()));
    }
    warn_of_record(fmt::format("{}: is damaged at byte {}, and what follows is left out",
                               folder.journal().string(), whole_bytes));
}

Recovery recover_journal(const RunFolder& folder, const RunFolder& shown,
                         std::optional<std::uint64_t> outcomes_end) {
    const std::filesystem::path journal = folder.journal();
    const std::uint64_t covered = published_bytes(folder.record());
    const std::uint64_t whole = whole_bytes_from(journal, 0);
    const bool needs_snapshot = whole < covered;
    const std::uint64_t end = needs_snapshot ? whole_bytes_from(journal, covered) : whole;
    const bool has_journal = exists(journal);
    // Before anything is changed, and by the name that the user knows, should it be damaged too.
    if (needs_snapshot) {
        RecordReader::without_journal(shown.record()).for_every_row([](const Row& /*row*/) {});
    }

    if (end == 0 && exists(folder.record())) {
        throw InputError(
            fmt::format("{}: neither run.h5 nor run.journal can be read; copy them again",
                        shown.root.string()));
    }
    if (!ends_in_a_tear(journal, end)) {
        refuse_damaged(shown, fmt::format("is damaged at byte {}", end), covered > 0);
    }
    const bool may_lack_outcomes = outcomes_end ? end < *outcomes_end
                                                : has_journal && file_size(journal) < covered &&
                                                      is_from_mid_run(folder.record());
    if (may_lack_outcomes) {
        refuse_damaged(shown, has_journal ? "has been cut short" : "is missing", covered > 0);
    }
    // A kill leaves run.h5 and run.owner, so this is a copy that did not finish.
    if (!outcomes_end && covered == 0 && breaks_off_in_mid_run(journal)) {
        throw InputError(fmt::format(
            "{}: breaks off in mid-run, and neither run.h5 nor run.owner can tell whether that is "
            "all of it, so jobs that have ended might run again; copy the folder again, or put an "
            "empty run.owner there to go on from this much",
            shown.journal().string()));
    }
    if (!needs_snapshot) return {whole, false};

    if (has_journal) {
        warn_of_record(fmt::format(
            "{} is damaged or cut at byte {}, and is restored from run.h5; the old one is kept "
            "as run.journal.damaged",
            shown.journal().string(), whole));
    } else if (!outcomes_end && is_from_mid_run(folder.record())) {
        warn_of_record(fmt::format(
            "{} has no journal and was written in mid-run; jobs that ended after that run again",
            shown.record().string()));
    }
    return {rebuild_journal(folder), true};
}

void warn_of_record(std::string_view text) {
    std::fputs(fmt::format("berth: warning: {}\n", text).c_str(), stderr);
}

}  // namespace berth::record
