#include "record/storage/journal_writer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/errors.hpp"
#include "base/token.hpp"

namespace berth::record {
namespace {

void seek(const Descriptor& file, std::uint64_t offset) {
    if (lseek(file.number(), static_cast<off_t>(offset), SEEK_SET) < 0) {
        throw_errno("cannot write the journal");
    }
}

void write_all(const Descriptor& file, std::string_view bytes) {
    if (!file.write(bytes)) throw_errno("cannot write the journal");
}

void sync_all(const Descriptor& file) {
    if (!file.sync()) throw_errno("cannot write the journal");
}

std::string or_new_id(std::string run_id) {
    constexpr std::size_t id_letters = 8;
    return run_id.empty() ? new_token().substr(0, id_letters) : std::move(run_id);
}

}  // namespace

CheckpointDraft::CheckpointDraft(const std::filesystem::path& journal, std::string run_id)
    : draft_(journal),
      file_(Descriptor::open(draft_.path(), O_RDWR | O_CREAT | O_EXCL)),
      header_(JournalHeader::empty(or_new_id(std::move(run_id)))) {
    seek(file_, header_.tail_offset);
}

void CheckpointDraft::add(const Row& row, EntryKind kind) {
    if (kind != kind_ || entry_.is_full()) write_entry();
    kind_ = kind;
    entry_.add(row);
}

void CheckpointDraft::write_entry() {
    std::string bytes;
    entry_.close(bytes, 0, kind_);
    write_all(file_, bytes);
    header_.tail_offset += bytes.size();
}

void CheckpointDraft::finish(std::uint64_t position, const RowCounts& sealed) {
    write_entry();
    header_.origin = static_cast<std::int64_t>(position - header_.tail_offset);
    header_.sealed.assign(sealed.begin(), sealed.end());
    seek(file_, 0);
    write_all(file_, header_.bytes());
    seek(file_, header_.tail_offset);
    sync_all(file_);
}

JournalWriter::JournalWriter(const std::filesystem::path& path)
    : JournalWriter(path, JournalHeader::empty(or_new_id("")), 0) {
    pending_ = header_.bytes();
    has_unflushed_ = true;
}

JournalWriter::JournalWriter(const std::filesystem::path& path, JournalHeader header,
                             std::uint64_t end)
    : path_(path),
      header_(std::move(header)),
      end_(end),
      tail_position_(header_.tail_position()),
      checkpoint_bytes_(header_.tail_offset),
      file_(std::make_shared<Descriptor>(Descriptor::open(path, O_RDWR | O_CREAT | O_NOFOLLOW))) {
    // Not O_APPEND: if the file is cut meanwhile, later rows keep their places behind a hole.
    if (ftruncate(file_->number(), static_cast<off_t>(header_.offset_of(end))) != 0) {
        throw_errno("cannot cut " + path.string());
    }
    seek(*file_, header_.offset_of(end));
}

void JournalWriter::append(const Row& row) {
    // A job and its parameters share an entry, so that a kill leaves both or neither.
    if (entry_.is_full() && !std::holds_alternative<ParameterRow>(row)) {
        entry_.close(pending_, end_ + pending_.size());
    }
    entry_.add(row);
    has_unflushed_ = true;
}

bool JournalWriter::flush() {
    entry_.close(pending_, end_ + pending_.size());
    const std::scoped_lock lock(writing_);
    while (!pending_.empty()) {
        const ssize_t written = write(file_->number(), pending_.data(), pending_.size());
        if (written < 0 && errno != EINTR) return false;
        const auto count = static_cast<std::size_t>(std::max<ssize_t>(written, 0));
        pending_.erase(0, count);
        end_ += count;
    }
    constexpr std::size_t usual_size = std::size_t{1} << 16U;
    if (pending_.capacity() > usual_size) pending_.shrink_to_fit();
    has_unflushed_ = false;
    return true;
}

bool JournalWriter::sync() {
    const std::scoped_lock lock(syncing_);
    return file()->sync();
}

bool JournalWriter::has_tail_over(std::uint64_t least_bytes) const {
    return end_ >= tail_position_ + std::max(least_bytes, checkpoint_bytes_.load());
}

std::shared_ptr<const Descriptor> JournalWriter::file() const {
    const std::scoped_lock lock(writing_);
    return file_;
}

bool JournalWriter::is_in_place() const {
    if (file()->is_at(path_)) return true;
    const std::scoped_lock lock(writing_);  // `replace` may have come in between
    return file_->is_at(path_);
}

void JournalWriter::copy_tail(const Descriptor& to, std::uint64_t& from) const {
    constexpr std::uint64_t bytes_per_copy = std::uint64_t{1} << 20U;
    for (const std::uint64_t end = end_; from < end;) {
        const std::uint64_t count = std::min(bytes_per_copy, end - from);
        const std::string bytes = file_->read_at(header_.offset_of(from), count);
        if (bytes.size() < count) {
            throw std::system_error(std::make_error_code(std::errc::io_error),
                                    "cannot read the journal");
        }
        write_all(to, bytes);
        from += count;
    }
}

void JournalWriter::replace(CheckpointDraft& checkpoint, const BeforeChange& before_change) {
    std::uint64_t copied = checkpoint.header().tail_position();
    auto next = std::make_shared<const Descriptor>(std::move(checkpoint.file()));
    copy_tail(*next, copied);
    before_change();
    // No sync may come between this one and the rename, or rows that it vouched for could be lost.
    const std::scoped_lock no_sync(syncing_);
    copy_tail(*next, copied);
    sync_all(*next);
    {
        const std::scoped_lock lock(writing_);
        copy_tail(*next, copied);
        rename(checkpoint.draft().path(), path_);
        file_.swap(next);
    }
    header_ = checkpoint.header();
    tail_position_ = header_.tail_position();
    checkpoint_bytes_ = header_.tail_offset;
    sync_folder(path_.parent_path());
}

}  // namespace berth::record
