#include "runtime/record/snapshot.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "runtime/base/errors.hpp"
#include "runtime/record/journal.hpp"
#include "runtime/record/row_packing.hpp"

namespace berth {
namespace {

constexpr std::size_t rows_per_write = 16384;

/// Holds rows back and appends them to their table in blocks.
template <typename RowType>
class TableWriter {
public:
    void add(Hdf5File& file, RowType row) {
        rows_.push_back(std::move(row));
        if (rows_.size() == rows_per_write) finish(file);
    }

    void finish(Hdf5File& file) {
        std::string packed;
        for (const RowType& row : rows_) pack_row(row, packed);
        file.append(std::string(RowType::table), columns_of<RowType>(), packed);
        rows_.clear();
    }

private:
    std::vector<RowType> rows_;
};

/// Keeps only the latest revision of each row, and writes them at the end in the order of their
/// keys.
template <typename RowType>
class RevisedTableWriter {
public:
    void add(Hdf5File& /*file*/, RowType row) {
        const auto key = row.key();
        latest_[key] = std::move(row);
    }

    void finish(Hdf5File& file) {
        TableWriter<RowType> writer;
        for (auto& [key, row] : latest_) writer.add(file, std::move(row));
        writer.finish(file);
    }

private:
    std::map<decltype(RowType{}.key()), RowType> latest_;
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

void write_snapshot(const std::filesystem::path& journal, const std::filesystem::path& hdf5) {
    Hdf5File file = Hdf5File::create(hdf5);
    auto writers = writers_for(Row{});
    const auto add = [&]<typename RowType>(RowType& row) {
        std::get<WriterFor<RowType>>(writers).add(file, std::move(row));
    };
    const std::uint64_t bytes = read_journal(journal, [&](Row row) { std::visit(add, row); });
    std::apply([&](auto&... writer) { (writer.finish(file), ...); }, writers);
    file.set_attribute(format_version_attribute, record_format_version);
    file.set_attribute(journal_bytes_attribute, static_cast<std::int64_t>(bytes));
    file.flush();
}

void publish_snapshot(const std::filesystem::path& journal, const std::filesystem::path& hdf5) {
    const std::filesystem::path draft =
        hdf5.parent_path() / ("." + hdf5.filename().string() + ".draft");
    try {
        write_snapshot(journal, draft);
        if (fsync(Descriptor::open(draft, O_RDONLY).number()) != 0) {
            throw_errno("cannot write " + draft.string());
        }
        rename(draft, hdf5);
    } catch (...) {
        std::error_code ignored;
        remove(draft, ignored);
        throw;
    }
}

}  // namespace berth
