#include "record/storage/snapshot.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "base/errors.hpp"
#include "record/storage/journal.hpp"
#include "record/storage/row_packing.hpp"

namespace berth::record {
namespace {

constexpr std::size_t rows_per_write = 16384;

/// Holds rows back and appends them to their table in blocks.
template <typename RowType>
class TableWriter {
public:
    void add(Hdf5File& file, RowType row, std::uint64_t /*position*/ = 0) {
        rows_.push_back(std::move(row));
        if (rows_.size() == rows_per_write) write(file);
    }

    void finish(Hdf5File& file, JournalReader& /*journal*/) { write(file); }

private:
    void write(Hdf5File& file) {
        std::string packed;  // it points into the rows' strings
        for (const RowType& row : rows_) pack_row(row, packed);
        file.append(std::string(RowType::table), columns_of<RowType>(), packed);
        rows_.clear();
    }

    std::vector<RowType> rows_;
};

/// Writes the latest revision of each row, at the end and in the order of their keys. It keeps only
/// their places in the journal, as a long queue's rows would outweigh the rest of the coordinator.
template <typename RowType>
class RevisedTableWriter {
public:
    void add(Hdf5File& /*file*/, const RowType& row, std::uint64_t position) {
        latest_[row.key()] = position;
    }

    void finish(Hdf5File& file, JournalReader& journal) {
        TableWriter<RowType> writer;
        for (const auto& [key, position] : latest_) {
            journal.go_to(position);
            const std::optional<Row> row = journal.next();
            if (!row) throw std::runtime_error("the journal changed while it was being read");
            writer.add(file, std::get<RowType>(*row));
        }
        writer.finish(file, journal);
    }

private:
    std::map<decltype(RowType{}.key()), std::uint64_t> latest_;
};

template <typename RowType>
concept Revised = requires(RowType row) { row.key(); };

template <typename RowType>
using WriterFor =
    std::conditional_t<Revised<RowType>, RevisedTableWriter<RowType>, TableWriter<RowType>>;

template <typename... RowTypes>
std::tuple<WriterFor<RowTypes>...> writers_for(const std::variant<RowTypes...>& /*tag*/) {
    return {};
}

}  // namespace

std::uint64_t write_snapshot(const std::filesystem::path& journal,
                             const std::filesystem::path& hdf5,
                             std::optional<std::uint64_t> covers) {
    Hdf5File file = Hdf5File::create(hdf5);
    auto writers = writers_for(Row{});
    JournalReader reader(journal);
    std::uint64_t bytes = reader.position();
    const auto add = [&]<typename RowType>(const RowType& row) {
        std::get<WriterFor<RowType>>(writers).add(file, row, bytes);
    };
    for (; const std::optional<Row> row = reader.next(); bytes = reader.position()) {
        std::visit(add, *row);
    }
    std::apply([&](auto&... writer) { (writer.finish(file, reader), ...); }, writers);
    file.set_attribute(format_version_attribute, record_format_version);
    file.set_attribute(journal_bytes_attribute, static_cast<std::int64_t>(covers.value_or(bytes)));
    file.close();
    return bytes;
}

SnapshotDraft::~SnapshotDraft() {
    unlink(path_.c_str());
}

void SnapshotDraft::publish() const {
    Descriptor file = Descriptor::open(path_, O_WRONLY);
    if (!file.sync() || !file.close()) throw_errno("cannot write " + path_.filename().string());
    rename(path_, hdf5_);
}

}  // namespace berth::record
