#include "record/storage/record_reader.hpp"

#include <utility>

#include <fmt/format.h>

#include "record/storage/recovery.hpp"

namespace berth::record {

RecordReader::RecordReader(const std::filesystem::path& path)
    : folder_{is_regular_file(path) ? path.parent_path() : path},
      record_path_(is_regular_file(path) ? path : folder_.record()),
      file_(open_latest()) {}

RecordReader::RecordReader(const std::filesystem::path& hdf5, WithoutJournal /*tag*/)
    : folder_{hdf5.parent_path()}, record_path_(hdf5), file_(open_alone()) {}

void RecordReader::reject(std::string_view cause) const {
    throw InputError(fmt::format(
        "{}: is damaged, or is not a record of berth's ({}); copy it again from the run's folder",
        record_path_.string(), cause));
}

void RecordReader::for_every_row(const OnRow& on_row) const {
    const auto read_each =
        [this, &on_row]<typename... RowTypes>(const std::variant<RowTypes...>& /*tag*/) {
            (this->for_each<RowTypes>(on_row), ...);
        };
    read_each(Row{});
}

std::uint64_t RecordReader::journal_bytes_in(const Hdf5File& file,
                                             const std::filesystem::path& path) {
    const auto version = file.attribute(format_version_attribute);
    const auto covered = file.attribute(journal_bytes_attribute);
    if (!version || !covered) throw Hdf5Error("it has no format version of berth's");
    if (std::cmp_greater(*version, record_format_version)) {
        throw InputError(fmt::format(
            "{}: has format version {}, and this berth reads up to {}; use a newer berth",
            path.string(), *version, record_format_version));
    }
    return static_cast<std::uint64_t>(*covered);
}

Hdf5File RecordReader::open_alone() const try {
    if (!exists(record_path_)) {
        throw InputError(
            fmt::format("{}: holds no run; name the folder that berth run wrote (its --out)",
                        folder_.root.string()));
    }
    Hdf5File file = Hdf5File::open(record_path_);
    std::ignore = journal_bytes_in(file, record_path_);
    return file;
} catch (const Hdf5Error& error) {
    reject(error.what());
}

Hdf5File RecordReader::open_latest() {
    if (record_path_ != folder_.record() || !exists(folder_.journal())) return open_alone();
    try {
        Hdf5File file = Hdf5File::open(record_path_);
        if (journal_bytes_in(file, record_path_) >= file_size(folder_.journal())) return file;
    } catch (const Hdf5Error&) {  // NOLINT(bugprone-empty-catch): the journal stands in for it
    }
    const std::filesystem::path snapshot = scratch_.emplace().path() / "run.h5";
    warn_if_damaged(folder_, write_whole_snapshot(folder_.journal(), record_path_, snapshot));
    return Hdf5File::open(snapshot);
}

std::size_t RecordReader::read(std::string_view table, const Columns& columns, std::size_t first,
                               const std::function<void(std::string_view)>& on_rows) const {
    try {
        return file_.read_block(std::string(table), columns, first, on_rows);
    } catch (const Hdf5Error& error) {
        reject(error.what());
    }
}

}  // namespace berth::record
