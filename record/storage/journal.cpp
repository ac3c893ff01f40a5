#include "record/storage/journal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <utility>

#include <fmt/format.h>
#include <zlib.h>

#include "base/codec.hpp"
#include "base/errors.hpp"

namespace berth::record {
namespace {

constexpr std::string_view signature = "berthjnl";

struct EntryHeader {
    std::uint32_t length = 0;
    std::uint32_t checksum = 0;

    static auto fields(auto& self) { return std::tie(self.length, self.checksum); }
};

std::uint32_t checksum_of(std::string_view bytes) {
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

/// Whether `bytes` start with an entry that passes its checksum.
bool starts_with_entry(std::string_view bytes) {
    if (bytes.size() <= sizeof(EntryHeader)) return false;
    const auto header = Decoder::decode<EntryHeader>(bytes.substr(0, sizeof(EntryHeader)));
    const std::string_view row = bytes.substr(sizeof(EntryHeader), header.length);
    return header.length > 0 && row.size() == header.length &&
           static_cast<unsigned char>(row.front()) < std::variant_size_v<Row> &&
           checksum_of(row) == header.checksum;
}

}  // namespace

JournalWriter::JournalWriter(const std::filesystem::path& path, std::uint64_t kept)
    : file_(Descriptor::open(path, O_RDWR | O_CREAT | O_NOFOLLOW)),
      flushed_(kept),
      pending_(kept == 0 ? file_header() : "") {
    // Not O_APPEND: if the file is cut meanwhile, later rows keep their places behind a hole.
    const auto end = static_cast<off_t>(kept);
    if (ftruncate(file_.number(), end) != 0 || lseek(file_.number(), end, SEEK_SET) != end) {
        throw_errno("cannot cut " + path.string());
    }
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
        const auto count = static_cast<std::size_t>(std::max<ssize_t>(written, 0));
        pending_.erase(0, count);
        flushed_ += count;
    }
    constexpr std::size_t usual_size = std::size_t{1} << 16U;
    if (pending_.capacity() > usual_size) pending_.shrink_to_fit();
    return true;
}

JournalReader::JournalReader(const std::filesystem::path& path)
    : path_(path), file_(path, std::ios::binary) {
    if (!file_) {
        if (errno == ENOENT) return;
        throw InputError(fmt::format("{}: cannot be read: {}", path.string(), errno_text()));
    }
    size_ = file_size(path);
    if (read(journal_header_bytes) && is_readable(bytes_)) position_ = journal_header_bytes;
}

bool JournalReader::read(std::uint64_t count) {
    bytes_.resize(count);
    return !file_.read(bytes_.data(), static_cast<std::streamsize>(count)).fail();
}

std::optional<Row> JournalReader::next() {
    if (position_ == 0 || position_ >= size_) return std::nullopt;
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
    position_ = position;
    file_.clear();
    file_.seekg(static_cast<std::streamoff>(position_));
}

std::uint64_t read_journal(const std::filesystem::path& path, const OnRow& on_row,
                           std::uint64_t from) {
    JournalReader journal(path);
    if (from > 0) journal.go_to(from);
    while (std::optional<Row> row = journal.next()) on_row(std::move(*row));
    return journal.position();
}

bool ends_in_a_tear(const std::filesystem::path& path, std::uint64_t whole_bytes) {
    // No row is as long as this.
    constexpr std::uint64_t longest_tear = std::uint64_t{256} << 20U;
    // A crash leaves zeros from where a write ended, or from the start of a sector.
    constexpr std::uint64_t sector_bytes = 512;
    // Only short entries are looked for behind a bad one, as each candidate costs a checksum.
    constexpr std::size_t longest_sought = 4096;

    const Descriptor file = Descriptor::try_open(path, O_RDONLY);
    const std::uint64_t size = file.size();
    if (size <= whole_bytes) return true;
    if (size - whole_bytes > longest_tear) return false;
    const std::string bytes = file.read_at(whole_bytes, size - whole_bytes);
    const std::size_t before_zeros = bytes.find_last_not_of('\0') + 1;
    if (before_zeros == 0) return true;
    if (whole_bytes == 0) return file_header().starts_with(bytes.substr(0, before_zeros));

    const std::uint64_t next_sector =
        (whole_bytes + before_zeros + sector_bytes - 1) / sector_bytes * sector_bytes;
    const std::string_view written = std::string_view(bytes).substr(0, next_sector - whole_bytes);
    if (written.size() <= sizeof(EntryHeader)) return true;
    const auto header = Decoder::decode<EntryHeader>(written.substr(0, sizeof(EntryHeader)));
    const std::string_view row = written.substr(sizeof(EntryHeader));
    // An entry that is all there is not torn, even if its length is what was damaged.
    if (header.length <= row.size() || checksum_of(row) == header.checksum) return false;
    for (std::size_t start = 1; start < written.size(); ++start) {
        if (starts_with_entry(written.substr(start, longest_sought))) return false;
    }
    return true;
}

}  // namespace berth::record
