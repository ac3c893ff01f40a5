#include "record/storage/journal.hpp"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include <fmt/format.h>
#include <zlib.h>

#include "base/codec.hpp"
#include "base/errors.hpp"
#include "record/storage/old_formats.hpp"

namespace berth::record {
namespace {

constexpr std::string_view signature = "berthjnl";
constexpr std::size_t preamble_bytes = signature.size() + sizeof(std::uint32_t);

/// Not 0, or a flipped bit in the version would pass the header off as a row of an old format.
constexpr std::uint32_t header_seed = 3;

struct EntryFrame {
    std::uint32_t length = 0;
    std::uint32_t checksum = 0;

    [[nodiscard]] static EntryFrame at(std::string_view bytes) {
        return Decoder::decode<EntryFrame>(bytes.substr(0, sizeof(EntryFrame)));
    }
    static auto fields(auto& self) { return std::tie(self.length, self.checksum); }
};

std::uint32_t checksum_of(std::string_view bytes, std::uint32_t seed) {
    return static_cast<std::uint32_t>(
        crc32_z(seed, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::string preamble(std::uint32_t version) {
    return std::string(signature) + Encoder::encode(version);
}

void append_entry(std::string& bytes, std::string_view payload, std::uint32_t seed) {
    bytes += Encoder::encode(
        EntryFrame{static_cast<std::uint32_t>(payload.size()), checksum_of(payload, seed)});
    bytes += payload;
}

/// Of the entry that `bytes` start with, if that is whole and passes its checksum.
std::optional<std::string_view> payload_of(std::string_view bytes, std::uint32_t seed) {
    if (bytes.size() <= sizeof(EntryFrame)) return std::nullopt;
    const EntryFrame frame = EntryFrame::at(bytes);
    const std::string_view payload = bytes.substr(sizeof(EntryFrame), frame.length);
    // A crash of the node can leave zeros, and an empty entry's checksum may be zero too.
    const bool is_whole = frame.length > 0 && payload.size() == frame.length &&
                          checksum_of(payload, seed) == frame.checksum;
    return is_whole ? std::optional(payload) : std::nullopt;
}

}  // namespace

JournalHeader JournalHeader::empty(std::string run_id) {
    JournalHeader header;
    header.run_id = std::move(run_id);
    header.schema = current_schema();
    header.sealed.resize(table_count);
    header.tail_offset = header.bytes().size();
    return header;
}

JournalHeader JournalHeader::of_old_format(std::uint32_t version) {
    return {version, 0, preamble_bytes, "", schema_of_old_formats(), {}};
}

std::optional<JournalHeader> JournalHeader::parse(std::string_view bytes) try {
    for (std::uint32_t old = 1; old <= last_old_format; ++old) {
        if (bytes.starts_with(preamble(old))) return of_old_format(old);
    }
    if (!bytes.starts_with(preamble(record_format_version))) return std::nullopt;
    const auto payload = payload_of(bytes.substr(preamble_bytes), header_seed);
    if (!payload) return std::nullopt;
    return Decoder::decode<JournalHeader>(*payload);
} catch (const DecodeError&) {
    return std::nullopt;
}

std::string JournalHeader::bytes() const {
    std::string bytes = preamble(version);
    if (!is_old()) append_entry(bytes, Encoder::encode(*this), header_seed);
    return bytes;
}

bool JournalHeader::is_old() const {
    return version <= last_old_format;
}

RowCounts JournalHeader::sealed_rows() const {
    RowCounts counts{};
    for (std::size_t i = 0; i < std::min(schema.size(), sealed.size()); ++i) {
        const Table* table = find_table(schema[i].name);
        if (table != nullptr && table->holds_samples) counts.at(table->index) = sealed[i];
    }
    return counts;
}

void EntryBuilder::add(const Row& row) {
    encoder_.encode(row, payload_);
}

bool EntryBuilder::is_full() const {
    constexpr std::size_t full_bytes = std::size_t{32} << 10U;
    return payload_.size() >= full_bytes;
}

void EntryBuilder::close(std::string& bytes, std::uint64_t position, EntryKind kind) {
    if (payload_.size() == 1) return;
    payload_.front() = static_cast<char>(kind);
    append_entry(bytes, payload_, static_cast<std::uint32_t>(position));
    payload_.resize(1);
    encoder_.start_batch();
}

JournalReader::JournalReader(const std::filesystem::path& path)
    : path_(path), file_(Descriptor::try_open(path, O_RDONLY)) {
    if (!file_) {
        if (errno == ENOENT) return;
        throw InputError(fmt::format("{}: cannot be read: {}", path.string(), errno_text()));
    }
    size_ = file_.size();
    constexpr std::uint64_t longest_header = std::uint64_t{64} << 10U;
    if (auto header = JournalHeader::parse(file_.read_at(0, std::min(size_, longest_header)))) {
        offset_ = header->bytes().size();
        assume(std::move(*header));
    }
}

void JournalReader::assume(JournalHeader header) {
    decoder_.emplace(header.schema,
                     header.is_old() ? RowDecoder::Encoding::fixed : RowDecoder::Encoding::compact);
    header_ = std::move(header);
}

std::string_view JournalReader::bytes_at(std::uint64_t offset, std::uint64_t count) {
    // A compacted journal is usually read at once, as NFS drops a file that has been replaced.
    constexpr std::uint64_t most_read_at_once = std::uint64_t{16} << 20U;
    constexpr std::uint64_t window_bytes = std::uint64_t{1} << 20U;
    if (offset >= size_ || count > size_ - offset) return {};
    if (offset < window_offset_ || offset + count > window_offset_ + window_.size()) {
        const std::uint64_t left = size_ - offset;
        window_ =
            file_.read_at(offset, left <= most_read_at_once ? left : std::max(count, window_bytes));
        window_offset_ = offset;
    }
    return std::string_view(window_).substr(offset - window_offset_, count);
}

std::uint32_t JournalReader::seed_at(std::uint64_t offset) const {
    if (!header_) return header_seed;
    if (header_->is_old() || offset < header_->tail_offset) return 0;
    return static_cast<std::uint32_t>(header_->position_of(offset));
}

bool JournalReader::read_entry(const OnRow& on_row, const OnRow& on_carried, const Table* only) {
    if (!header_ || !decoder_) return false;
    const bool is_old = header_->is_old();
    auto& decoder = *decoder_;
    const std::string_view frame = bytes_at(offset_, sizeof(EntryFrame));
    if (frame.size() < sizeof(EntryFrame)) return false;
    const std::uint64_t length = sizeof(EntryFrame) + EntryFrame::at(frame).length;
    const auto payload = payload_of(bytes_at(offset_, length), seed_at(offset_));
    if (!payload) return false;
    offset_ += length;
    try {
        if (is_old) {
            decoder.decode(*payload, on_row, only);
        } else if (payload->front() == static_cast<char>(EntryKind::rows)) {
            decoder.decode(payload->substr(1), on_row, only);
        } else if (payload->front() == static_cast<char>(EntryKind::carried) && on_carried) {
            decoder.decode(payload->substr(1), on_carried, only);
        }
    } catch (const MalformedRow& error) {
        throw InputError(fmt::format(
            "{}: the entry that ends at byte {} is no row of this berth's ({}); use a newer berth, "
            "or move the journal away, and the HDF5 file is read alone",
            path_.string(), offset_, error.what()));
    }
    return true;
}

bool JournalReader::ends_in_a_tear(std::uint64_t offset) const {
    // No entry is as long as this.
    constexpr std::uint64_t longest_tear = std::uint64_t{256} << 20U;
    // A crash leaves zeros from where a write ended, or from the start of a sector.
    constexpr std::uint64_t sector_bytes = 512;
    // Only entries of the usual size are looked for behind a bad one, as each costs a checksum.
    constexpr std::size_t longest_sought = std::size_t{40} << 10U;

    if (size_ <= offset) return true;
    if (size_ - offset > longest_tear) return false;
    const std::string bytes = file_.read_at(offset, size_ - offset);
    const std::size_t before_zeros = bytes.find_last_not_of('\0') + 1;
    if (before_zeros == 0) return true;
    const std::uint64_t next_sector =
        (offset + before_zeros + sector_bytes - 1) / sector_bytes * sector_bytes;
    std::string_view written = std::string_view(bytes).substr(0, next_sector - offset);
    if (offset == 0) {
        const std::string expected = preamble(record_format_version);
        if (!written.starts_with(expected)) {
            return expected.starts_with(written.substr(0, before_zeros));
        }
        written.remove_prefix(preamble_bytes);
    }

    if (written.size() <= sizeof(EntryFrame)) return true;
    const EntryFrame frame = EntryFrame::at(written);
    const std::string_view payload = written.substr(sizeof(EntryFrame));
    // An entry that is all there is not torn, even if its length is what was damaged.
    if (frame.length <= payload.size() || checksum_of(payload, seed_at(offset)) == frame.checksum) {
        return false;
    }
    for (std::size_t start = 1; start < written.size(); ++start) {
        if (payload_of(written.substr(start, longest_sought), seed_at(offset + start))) {
            return false;
        }
    }
    return true;
}

}  // namespace berth::record
