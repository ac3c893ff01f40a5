#include "runtime/record/journal.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <thread>
#include <utility>

#include <fmt/format.h>
#include <zlib.h>

#include "runtime/base/codec.hpp"
#include "runtime/base/errors.hpp"

namespace berth {
namespace {

constexpr std::string_view signature = "berthjnl";

struct EntryHeader {
    std::uint32_t length = 0;
    std::uint32_t checksum = 0;

    static auto fields(auto& self) { return std::tie(self.length, self.checksum); }
};

std::uint32_t checksum_of(const std::string& bytes) {
    return static_cast<std::uint32_t>(
        crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::string file_header(std::uint32_t version = record_format_version) {
    return std::string(signature) + Encoder::encode(version);
}

/// Each version has only added tables, so the earlier ones read as they are.
bool is_readable(const std::string& header) {
    for (std::uint32_t version = 1; version <= record_format_version; ++version) {
        if (header == file_header(version)) return true;
    }
    return false;
}

/// A file system without locks is no error. Readers take the lock for a moment, to look for life.
void lock(const Descriptor& file, const std::filesystem::path& path) {
    constexpr int most_tries = 100;
    for (int tries = 1; flock(file.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
         ++tries) {
        if (tries == most_tries) throw_in_use(path);
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
}

/// A kill tears one entry. More than that is damage, with whole entries behind it perhaps.
void keep_damaged_part(const Descriptor& file, std::uint64_t from,
                       const std::filesystem::path& path) {
    constexpr std::uint64_t longest_tear = 4096;
    if (file.size() - from <= longest_tear) return;
    const auto copy = fmt::format("{}.cut-at-{}", path.string(), from);
    if (!Descriptor::open(copy, O_WRONLY | O_CREAT | O_TRUNC)
             .write(file.read_at(from, file.size() - from))) {
        throw_errno("cannot write " + copy);
    }
}

}  // namespace

JournalWriter::JournalWriter(const std::filesystem::path& path, const OnRow& on_earlier_row)
    : file_(Descriptor::open(path, O_RDWR | O_APPEND | O_CREAT | (on_earlier_row ? 0 : O_EXCL))) {
    lock(file_, path);
    const std::uint64_t size = file_.size();
    if (size > 0 && !on_earlier_row) throw std::system_error(EEXIST, std::generic_category());
    const std::uint64_t whole =
        size < journal_header_bytes ? 0 : read_journal(path, on_earlier_row);
    if (whole < size) {
        keep_damaged_part(file_, whole, path);
        if (ftruncate(file_.number(), static_cast<off_t>(whole)) != 0) {
            throw_errno("cannot cut " + path.string());
        }
    }
    if (whole == 0) pending_ = file_header();
}

void JournalWriter::append(const Row& row) {
    const std::string bytes = Encoder::encode(row);
    pending_ +=
        Encoder::encode(EntryHeader{static_cast<std::uint32_t>(bytes.size()), checksum_of(bytes)});
    pending_ += bytes;
}

bool JournalWriter::flush() {
    while (!pending_.empty()) {
        const ssize_t written = write(file_.number(), pending_.data(), pending_.size());
        if (written < 0 && errno != EINTR) return false;
        pending_.erase(0, static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
    }
    constexpr std::size_t usual_size = std::size_t{1} << 16U;
    if (pending_.capacity() > usual_size) pending_.shrink_to_fit();
    return true;
}

void JournalWriter::sync() const {
    fdatasync(file_.number());
}

JournalReader::JournalReader(const std::filesystem::path& path)
    : path_(path), file_(path, std::ios::binary) {
    if (!file_) {
        throw InputError(fmt::format("{}: cannot be read: {}", path.string(), errno_text()));
    }
    size_ = file_size(path);
    if (size_ < journal_header_bytes || !read(journal_header_bytes) || !is_readable(bytes_)) {
        throw InputError(
            fmt::format("{}: is not a journal that this berth can read; {}", path.string(),
                        bytes_.starts_with(signature) ? "use a newer berth" : "move it away"));
    }
}

bool JournalReader::read(std::uint64_t count) {
    bytes_.resize(count);
    return !file_.read(bytes_.data(), static_cast<std::streamsize>(count)).fail();
}

std::optional<Row> JournalReader::next() {
    const std::uint64_t left = size_ - position_;
    if (left < sizeof(EntryHeader) || !read(sizeof(EntryHeader))) return std::nullopt;
    const auto header = Decoder::decode<EntryHeader>(bytes_);
    const std::uint64_t length = sizeof(EntryHeader) + header.length;
    // A crash of the node can leave zeros, and an empty entry's checksum is zero too.
    if (header.length == 0 || length > left || !read(header.length) ||
        checksum_of(bytes_) != header.checksum) {
        size_ = position_;
        return std::nullopt;
    }
    position_ += length;
    try {
        return Decoder::decode<Row>(bytes_);
    } catch (const DecodeError&) {
        throw InputError(
            fmt::format("{}: the entry that ends at byte {} is no row of berth's; move the journal "
                        "away, and the HDF5 file is read alone",
                        path_.string(), position_));
    }
}

void JournalReader::go_to(std::uint64_t position) {
    position_ = std::clamp<std::uint64_t>(position, journal_header_bytes, size_);
    file_.seekg(static_cast<std::streamoff>(position_));
}

std::uint64_t read_journal(const std::filesystem::path& path, const OnRow& on_row,
                           std::uint64_t from) {
    JournalReader journal(path);
    journal.go_to(from);
    while (std::optional<Row> row = journal.next()) on_row(std::move(*row));
    return journal.position();
}

void throw_in_use(const std::filesystem::path& journal) {
    throw InputError(fmt::format(
        "{}: another berth is running in this folder; wait for it to end, or add jobs to it with "
        "berth submit",
        journal.parent_path().string()));
}

bool journal_is_locked(const std::filesystem::path& path) {
    const Descriptor file = Descriptor::try_open(path, O_RDONLY);
    return file && flock(file.number(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

}  // namespace berth
