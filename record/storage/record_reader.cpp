#include "record/storage/record_reader.hpp"

#include <fmt/format.h>

#include "base/errors.hpp"
#include "record/folder/ownership.hpp"
#include "record/storage/record_view.hpp"

namespace berth::record {

RecordReader::RecordReader(const std::filesystem::path& path) : RecordReader(path, false) {}

RecordReader::RecordReader(const std::filesystem::path& path, bool prefers_journal)
    : folder_{is_regular_file(path) ? path.parent_path() : path},
      record_path_(is_regular_file(path) ? path : folder_.record()) {
    try {
        view_ = std::make_shared<const RecordView>(
            record_path_, record_path_ == folder_.record() ? folder_.journal() : "",
            prefers_journal ? RecordView::Prefer::journal : RecordView::Prefer::hdf5);
    } catch (const Hdf5Error& error) {
        reject(error.what());
    }
    check_what_was_read();
}

void RecordReader::check_what_was_read() {
    if (!view_->journal().exists()) {
        if (view_->published()) return;
        if (exists(record_path_)) reject(view_->hdf5_fault());
        throw InputError(
            fmt::format("{}: holds no run; name the folder that berth run wrote (its --out)",
                        folder_.root.string()));
    }
    const std::optional<std::uint64_t> damage = view_->damage();
    if (!damage || has_live_owner(folder_.root)) return;
    if (view_->end() == 0) {
        throw InputError(fmt::format(
            "{}: is not a journal that this berth can read; use a newer berth, or move it away",
            folder_.journal().string()));
    }
    warnings_.push_back(fmt::format("{}: is damaged at byte {}, and what follows is left out",
                                    folder_.journal().string(), *damage));
}

void RecordReader::for_events(const OnRow& on_row) const try {
    view_->read_events(on_row);
} catch (const Hdf5Error& error) {
    reject(error.what());
}

void RecordReader::for_latest_samples(const OnRow& on_row) const try {
    view_->latest_samples().for_each(on_row);
} catch (const Hdf5Error& error) {
    reject(error.what());
}

std::size_t RecordReader::read(const Table& table, std::size_t first, const OnRow& on_row) const
    try {
    return view_->read_some(table, first, on_row);
} catch (const Hdf5Error& error) {
    reject(error.what());
}

void RecordReader::reject(std::string_view cause) const {
    reject_record(record_path_, cause);
}

void reject_record(const std::filesystem::path& hdf5, std::string_view cause) {
    throw InputError(fmt::format(
        "{}: is damaged, or is not a record of berth's ({}); copy it again from the run's folder",
        hdf5.string(), cause));
}

}  // namespace berth::record
