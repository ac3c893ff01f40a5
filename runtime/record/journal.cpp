#include "runtime/record/journal.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <fstream>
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

std::string file_header() {
    return std::string(signature) + Encoder::encode(record_format_version);
}

}  // namespace

JournalWriter::JournalWriter(std::filesystem::path path)
    : path_(std::move(path)),
      file_(Descriptor::open(path_, O_WRONLY | O_CREAT | O_EXCL)),
      pending_(file_header()) {
    // Only a sign of life for readers, so a file system without locks is no error.
    flock(file_.number(), LOCK_EX);
    flush();
}

void JournalWriter::append(const Row& row) {
    const std::string bytes = Encoder::encode(row);
    pending_ +=
        Encoder::encode(EntryHeader{static_cast<std::uint32_t>(bytes.size()), checksum_of(bytes)});
    pending_ += bytes;
}

void JournalWriter::flush() {
    if (!file_.write(std::exchange(pending_, {}))) throw_errno("cannot write " + path_.string());
}

void JournalWriter::sync() const {
    fdatasync(file_.number());
}

std::uint64_t read_journal(const std::filesystem::path& path,
                           const std::function<void(Row&&)>& on_row) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw InputError(fmt::format("{}: cannot be read: {}", path.string(), errno_text()));
    const std::uint64_t size = file_size(path);
    std::uint64_t position = 0;
    std::string bytes;
    const auto read_next = [&](std::uint64_t count) {
        if (count > size - position) return false;
        position += count;
        bytes.resize(count);
        return !file.read(bytes.data(), static_cast<std::streamsize>(count)).fail();
    };

    if (!read_next(file_header().size()) || bytes != file_header()) {
        throw InputError(
            fmt::format("{}: is not a journal that this berth can read; {}", path.string(),
                        bytes.starts_with(signature) ? "use a newer berth" : "move it away"));
    }
    std::uint64_t whole = position;
    while (read_next(sizeof(EntryHeader))) {
        const auto header = Decoder::decode<EntryHeader>(bytes);
        // A crash of the node can leave zeros, and an empty entry's checksum is zero too.
        if (header.length == 0 || !read_next(header.length) ||
            checksum_of(bytes) != header.checksum) {
            break;
        }
        on_row(Decoder::decode<Row>(bytes));
        whole = position;
    }
    return whole;
}

bool journal_is_locked(const std::filesystem::path& path) {
    const Descriptor file = Descriptor::try_open(path, O_RDONLY);
    return file && flock(file.number(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

}  // namespace berth
