#include "record/storage/hdf5.hpp"

#include <algorithm>
#include <utility>

#include <hdf5.h>

namespace berth::record {
namespace {

static_assert(std::is_same_v<hid_t, std::int64_t>);

constexpr hsize_t rows_per_block = 16384;

/// HDF5's own clean-up at exit crashes on a file that could not be closed for want of room.
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it is C
[[maybe_unused]] const herr_t no_clean_up = H5dont_atexit();

/// Throws with the innermost message of HDF5's error stack, which is the cause.
template <typename Result>
Result checked(Result result) {
    if (result >= 0) return result;
    std::string cause = "HDF5 failed";
    const auto keep_first = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
        if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
        return 0;
    };
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_first, &cause);
    // The system's own words lie among lines of addresses and offsets.
    constexpr std::string_view lead = "error message = '";
    if (const std::size_t at = cause.find(lead); at != std::string::npos) {
        const std::size_t start = at + lead.size();
        cause = cause.substr(start, cause.find('\'', start) - start);
    }
    throw Hdf5Error(cause);
}

Hdf5Handle file_access() {
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    Hdf5Handle access(H5Pcreate(H5P_FILE_ACCESS), H5Pclose);
#if H5_VERSION_GE(1, 10, 7)
    // A published file is never changed, and some parallel file systems fail every lock.
    checked(H5Pset_file_locking(access.id(), false, true));
#endif
    return access;
}

Hdf5Handle string_type(std::size_t size) {
    Hdf5Handle type(H5Tcopy(H5T_C_S1), H5Tclose);
    checked(H5Tset_size(type.id(), size));
    checked(H5Tset_cset(type.id(), size == H5T_VARIABLE ? H5T_CSET_UTF8 : H5T_CSET_ASCII));
    if (size != H5T_VARIABLE) checked(H5Tset_strpad(type.id(), H5T_STR_NULLPAD));
    return type;
}

Hdf5Handle type_of(const Column& column) {
    switch (column.type) {
        case Column::Type::int32: return {H5Tcopy(H5T_NATIVE_INT32), H5Tclose};
        case Column::Type::int64: return {H5Tcopy(H5T_NATIVE_INT64), H5Tclose};
        case Column::Type::float64: return {H5Tcopy(H5T_NATIVE_DOUBLE), H5Tclose};
        case Column::Type::text: return string_type(H5T_VARIABLE);
        case Column::Type::word: break;
    }
    return string_type(column.size);
}

std::size_t row_size(const Columns& columns) {
    std::size_t size = 0;
    for (const Column& column : columns) size += column.size;
    return size;
}

Hdf5Handle row_type(const Columns& columns) {
    Hdf5Handle row(H5Tcreate(H5T_COMPOUND, row_size(columns)), H5Tclose);
    std::size_t offset = 0;
    for (const Column& column : columns) {
        checked(H5Tinsert(row.id(), column.name.c_str(), offset, type_of(column).id()));
        offset += column.size;
    }
    return row;
}

void write_attribute(hid_t owner, const std::string& name, hid_t type, const void* value) {
    const Hdf5Handle scalar(H5Screate(H5S_SCALAR), H5Sclose);
    const Hdf5Handle attribute(
        H5Acreate2(owner, name.c_str(), type, scalar.id(), H5P_DEFAULT, H5P_DEFAULT), H5Aclose);
    checked(H5Awrite(attribute.id(), type, value));
}

Hdf5Handle create_table(hid_t file, const std::string& name, const Columns& columns,
                        hsize_t first_rows) {
    const hsize_t empty = 0;
    const hsize_t unlimited = H5S_UNLIMITED;
    // A whole chunk takes room on disk, so small tables get small ones.
    const hsize_t chunk = std::clamp<hsize_t>(first_rows, 1, rows_per_block);
    const Hdf5Handle space(H5Screate_simple(1, &empty, &unlimited), H5Sclose);
    const Hdf5Handle creation(H5Pcreate(H5P_DATASET_CREATE), H5Pclose);
    checked(H5Pset_chunk(creation.id(), 1, &chunk));
    Hdf5Handle table(H5Dcreate2(file, name.c_str(), row_type(columns).id(), space.id(), H5P_DEFAULT,
                                creation.id(), H5P_DEFAULT),
                     H5Dclose);
    for (const Column& column : columns) {
        const char* unit = column.unit.c_str();
        if (column.unit.empty()) continue;
        write_attribute(table.id(), column.name + "_unit", string_type(H5T_VARIABLE).id(),
                        static_cast<const void*>(&unit));
    }
    return table;
}

Hdf5Handle open_table(hid_t file, const std::string& name) {
    return {H5Dopen2(file, name.c_str(), H5P_DEFAULT), H5Dclose};
}

hsize_t row_count(const Hdf5Handle& table) {
    const Hdf5Handle space(H5Dget_space(table.id()), H5Sclose);
    if (H5Sget_simple_extent_ndims(space.id()) != 1) {
        throw Hdf5Error("a table is not a list of rows");
    }
    return static_cast<hsize_t>(checked(H5Sget_simple_extent_npoints(space.id())));
}

/// Some consecutive rows, as the file and as memory hold them.
struct Selection {
    Hdf5Handle in_file;
    Hdf5Handle in_memory;

    Selection(const Hdf5Handle& table, hsize_t first, hsize_t count)
        : in_file(H5Dget_space(table.id()), H5Sclose),
          in_memory(H5Screate_simple(1, &count, nullptr), H5Sclose) {
        checked(
            H5Sselect_hyperslab(in_file.id(), H5S_SELECT_SET, &first, nullptr, &count, nullptr));
    }
};

/// Text that HDF5 allocates while it reads, freed together.
class TextArena {
public:
    TextArena() {
        const auto allocate = [](std::size_t size, void* arena) -> void* {
            return static_cast<TextArena*>(arena)->texts_.emplace_back(size).data();
        };
        checked(
            H5Pset_vlen_mem_manager(transfer_.id(), allocate, this, [](void*, void*) {}, nullptr));
    }

    [[nodiscard]] hid_t transfer() const { return transfer_.id(); }

private:
    Hdf5Handle transfer_{H5Pcreate(H5P_DATASET_XFER), H5Pclose};
    std::vector<std::vector<char>> texts_;
};

}  // namespace

Hdf5Handle::Hdf5Handle(std::int64_t id, int (*close)(std::int64_t))
    : id_(checked(id)), close_(close) {}

Hdf5Handle::Hdf5Handle(Hdf5Handle&& other) noexcept
    : id_(std::exchange(other.id_, H5I_INVALID_HID)), close_(other.close_) {}

Hdf5Handle::~Hdf5Handle() {
    if (id_ >= 0) close_(id_);
}

void Hdf5Handle::close() {
    checked(close_(std::exchange(id_, H5I_INVALID_HID)));
}

Hdf5File Hdf5File::create(const std::filesystem::path& path) {
    return Hdf5File(
        {H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, file_access().id()), H5Fclose});
}

Hdf5File Hdf5File::open(const std::filesystem::path& path) {
    return Hdf5File({H5Fopen(path.c_str(), H5F_ACC_RDONLY, file_access().id()), H5Fclose});
}

void Hdf5File::set_attribute(const std::string& name, std::int64_t value) {
    write_attribute(file_.id(), name, H5T_NATIVE_INT64, &value);
}

std::optional<std::int64_t> Hdf5File::attribute(const std::string& name) const {
    if (checked(H5Aexists(file_.id(), name.c_str())) == 0) return std::nullopt;
    const Hdf5Handle attribute(H5Aopen(file_.id(), name.c_str(), H5P_DEFAULT), H5Aclose);
    const Hdf5Handle space(H5Aget_space(attribute.id()), H5Sclose);
    if (H5Sget_simple_extent_npoints(space.id()) != 1) return std::nullopt;
    std::int64_t value = 0;
    checked(H5Aread(attribute.id(), H5T_NATIVE_INT64, &value));
    return value;
}

void Hdf5File::append(const std::string& table, const Columns& columns, std::string_view rows) {
    const hsize_t count = rows.size() / row_size(columns);
    const bool exists = checked(H5Lexists(file_.id(), table.c_str(), H5P_DEFAULT)) > 0;
    const Hdf5Handle dataset =
        exists ? open_table(file_.id(), table) : create_table(file_.id(), table, columns, count);
    if (count == 0) return;

    const hsize_t first = row_count(dataset);
    const hsize_t total = first + count;
    checked(H5Dset_extent(dataset.id(), &total));
    const Selection added(dataset, first, count);
    checked(H5Dwrite(dataset.id(), row_type(columns).id(), added.in_memory.id(), added.in_file.id(),
                     H5P_DEFAULT, rows.data()));
    // Closing writes the cached chunks too, but has no way to say that the disk is full.
    checked(H5Dflush(dataset.id()));
}

std::size_t Hdf5File::read_block(const std::string& table, const Columns& columns,
                                 std::size_t first,
                                 const std::function<void(std::string_view)>& on_rows) const {
    const Hdf5Handle dataset = open_table(file_.id(), table);
    const Hdf5Handle stored(H5Dget_type(dataset.id()), H5Tclose);
    for (const Column& column : columns) {
        if (H5Tget_member_index(stored.id(), column.name.c_str()) < 0) {
            throw Hdf5Error("table " + table + " has no column " + column.name);
        }
    }

    const Hdf5Handle type = row_type(columns);
    const hsize_t total = row_count(dataset);
    if (first >= total) return 0;
    const hsize_t count = std::min(rows_per_block, total - first);
    const Selection block(dataset, first, count);
    TextArena arena;  // NOLINT(misc-const-correctness): HDF5 fills it
    std::string rows(count * row_size(columns), '\0');
    checked(H5Dread(dataset.id(), type.id(), block.in_memory.id(), block.in_file.id(),
                    arena.transfer(), rows.data()));
    on_rows(rows);
    return count;
}

void Hdf5File::close() {
    checked(H5Fflush(file_.id(), H5F_SCOPE_LOCAL));
    file_.close();
}

std::string hdf5_version() {
    unsigned major = 0;
    unsigned minor = 0;
    unsigned release = 0;
    H5get_libversion(&major, &minor, &release);
    return std::to_string(major) + "." + std::to_string(minor) + "." + std::to_string(release);
}

}  // namespace berth::record
