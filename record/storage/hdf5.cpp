#include "record/storage/hdf5.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include <hdf5.h>

namespace berth::record {
namespace {

static_assert(std::is_same_v<hid_t, std::int64_t>);

/// The fastest, as what is left after shuffling is mostly regular or random.
constexpr unsigned deflate_level = 1;
constexpr int compression_filters = 3;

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
    // A published file is never changed, and some parallel file systems fail every lock.
    checked(H5Pset_file_locking(access.id(), false, true));
    return access;
}

Hdf5Handle string_type(std::size_t size, H5T_cset_t letters = H5T_CSET_UTF8) {
    Hdf5Handle type(H5Tcopy(H5T_C_S1), H5Tclose);
    checked(H5Tset_size(type.id(), size));
    checked(H5Tset_cset(type.id(), letters));
    if (size != H5T_VARIABLE) checked(H5Tset_strpad(type.id(), H5T_STR_NULLPAD));
    return type;
}

Hdf5Handle type_of(const Hdf5Column& column) {
    switch (column.type) {
        case Hdf5Column::Type::int32: return {H5Tcopy(H5T_NATIVE_INT32), H5Tclose};
        case Hdf5Column::Type::int64: return {H5Tcopy(H5T_NATIVE_INT64), H5Tclose};
        case Hdf5Column::Type::float64: return {H5Tcopy(H5T_NATIVE_DOUBLE), H5Tclose};
        case Hdf5Column::Type::text: return string_type(H5T_VARIABLE);
        case Hdf5Column::Type::short_text: return string_type(column.size);
        case Hdf5Column::Type::word: break;
    }
    return string_type(column.size, H5T_CSET_ASCII);
}

Hdf5Handle row_type(const Hdf5Columns& columns) {
    Hdf5Handle row(H5Tcreate(H5T_COMPOUND, row_size(columns)), H5Tclose);
    std::size_t offset = 0;
    for (const Hdf5Column& column : columns) {
        checked(H5Tinsert(row.id(), column.name.c_str(), offset, type_of(column).id()));
        offset += column.size;
    }
    return row;
}

std::string row_of_unknowns(const Hdf5Columns& columns) {
    constexpr double nan = std::numeric_limits<double>::quiet_NaN();
    std::string row;
    for (const Hdf5Column& column : columns) {
        if (column.type == Hdf5Column::Type::float64) {
            row.append(reinterpret_cast<const char*>(&nan), sizeof nan);
        } else {
            row.append(column.size, column.type <= Hdf5Column::Type::int64 ? '\xFF' : '\0');
        }
    }
    return row;
}

Hdf5Handle scalar_space() {
    return {H5Screate(H5S_SCALAR), H5Sclose};
}

Hdf5Handle list_space(hsize_t count) {
    return {H5Screate_simple(1, &count, nullptr), H5Sclose};
}

void select_rows(const Hdf5Handle& space, hsize_t first, hsize_t count) {
    checked(H5Sselect_hyperslab(space.id(), H5S_SELECT_SET, &first, nullptr, &count, nullptr));
}

void write_attribute(hid_t owner, const std::string& name, hid_t type, const void* value,
                     const Hdf5Handle& space = scalar_space()) {
    const Hdf5Handle attribute(
        H5Acreate2(owner, name.c_str(), type, space.id(), H5P_DEFAULT, H5P_DEFAULT), H5Aclose);
    checked(H5Awrite(attribute.id(), type, value));
}

Hdf5Handle table_creation() {
    Hdf5Handle creation(H5Pcreate(H5P_DATASET_CREATE), H5Pclose);
    // An index of a table's few units would take more room than they do.
    constexpr unsigned most_unindexed = 64;
    checked(H5Pset_attr_phase_change(creation.id(), most_unindexed, most_unindexed));
    return creation;
}

Hdf5Handle create_dataset(hid_t file, const std::string& name, const Hdf5Columns& columns,
                          const Hdf5Handle& space, const Hdf5Handle& creation) {
    Hdf5Handle table(H5Dcreate2(file, name.c_str(), row_type(columns).id(), space.id(), H5P_DEFAULT,
                                creation.id(), H5P_DEFAULT),
                     H5Dclose);
    for (const Hdf5Column& column : columns) {
        const char* unit = column.unit.c_str();
        if (column.unit.empty()) continue;
        write_attribute(table.id(), column.name + "_unit", string_type(H5T_VARIABLE).id(),
                        static_cast<const void*>(&unit));
    }
    return table;
}

/// The rows in a chunk, or 0 unless the table is compressed as berth does it.
hsize_t compressed_chunk_of(const Hdf5Handle& table) {
    const Hdf5Handle creation(H5Dget_create_plist(table.id()), H5Pclose);
    hsize_t rows = 0;
    if (H5Pget_nfilters(creation.id()) != compression_filters) return 0;
    checked(H5Pget_chunk(creation.id(), 1, &rows));
    return rows;
}

/// Some consecutive rows, as the file and as memory hold them.
struct Selection {
    Hdf5Handle in_file;
    Hdf5Handle in_memory;

    Selection(const Hdf5Handle& table, hsize_t first, hsize_t count)
        : in_file(H5Dget_space(table.id()), H5Sclose), in_memory(list_space(count)) {
        select_rows(in_file, first, count);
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

std::size_t row_size(const Hdf5Columns& columns) {
    std::size_t size = 0;
    for (const Hdf5Column& column : columns) size += column.size;
    return size;
}

std::uint64_t Hdf5Table::row_count() const {
    const Hdf5Handle space(H5Dget_space(dataset_.id()), H5Sclose);
    if (H5Sget_simple_extent_ndims(space.id()) != 1) {
        throw Hdf5Error("a table is not a list of rows");
    }
    return static_cast<std::uint64_t>(checked(H5Sget_simple_extent_npoints(space.id())));
}

bool Hdf5Table::is_virtual() const {
    const Hdf5Handle creation(H5Dget_create_plist(dataset_.id()), H5Pclose);
    return H5Pget_layout(creation.id()) == H5D_VIRTUAL;
}

std::optional<Hdf5Column> Hdf5Table::column(const std::string& name) const {
    using Type = Hdf5Column::Type;
    const Hdf5Handle row(H5Dget_type(dataset_.id()), H5Tclose);
    if (H5Tget_class(row.id()) != H5T_COMPOUND) throw Hdf5Error("a table has no columns");
    const int index = H5Tget_member_index(row.id(), name.c_str());
    if (index < 0) return std::nullopt;
    const Hdf5Handle type(H5Tget_member_type(row.id(), static_cast<unsigned>(index)), H5Tclose);
    if (H5Tget_class(type.id()) != H5T_STRING) {
        return Hdf5Column{name, "", Type::float64, sizeof(double)};
    }
    if (H5Tis_variable_str(type.id()) > 0) {
        return Hdf5Column{name, "", Type::text, sizeof(const char*)};
    }
    const std::size_t size = H5Tget_size(type.id());
    if (size > widest_short_text) throw Hdf5Error("column " + name + " is too wide");
    const bool is_ascii = H5Tget_cset(type.id()) == H5T_CSET_ASCII;
    return Hdf5Column{name, "", is_ascii ? Type::word : Type::short_text, size};
}

void Hdf5Table::read(const Hdf5Columns& columns, std::uint64_t first, std::uint64_t count,
                     const std::function<void(std::string_view)>& on_rows) const {
    const Selection block(dataset_, first, count);
    TextArena arena;  // NOLINT(misc-const-correctness): HDF5 fills it
    std::string rows(count * row_size(columns), '\0');
    checked(H5Dread(dataset_.id(), row_type(columns).id(), block.in_memory.id(), block.in_file.id(),
                    arena.transfer(), rows.data()));
    on_rows(rows);
}

void Hdf5Table::write(const Hdf5Columns& columns, std::uint64_t first, std::string_view rows) {
    const Selection block(dataset_, first, rows.size() / row_size(columns));
    checked(H5Dwrite(dataset_.id(), row_type(columns).id(), block.in_memory.id(),
                     block.in_file.id(), H5P_DEFAULT, rows.data()));
}

bool Hdf5Table::has_chunks_like(const Hdf5Table& other) const {
    const Hdf5Handle own_type(H5Dget_type(dataset_.id()), H5Tclose);
    const Hdf5Handle other_type(H5Dget_type(other.dataset_.id()), H5Tclose);
    const hsize_t rows = compressed_chunk_of(dataset_);
    return rows > 0 && rows == compressed_chunk_of(other.dataset_) &&
           H5Tequal(own_type.id(), other_type.id()) > 0;
}

void Hdf5Table::copy_chunk(const Hdf5Table& source, std::uint64_t first) {
    const hsize_t row = first;
    hsize_t size = 0;
    checked(H5Dget_chunk_storage_size(source.dataset_.id(), &row, &size));
    std::string chunk(size, '\0');
    std::uint32_t skipped_filters = 0;
#if H5_VERSION_GE(2, 0, 0)
    std::size_t room = chunk.size();
    checked(H5Dread_chunk2(source.dataset_.id(), H5P_DEFAULT, &row, &skipped_filters, chunk.data(),
                           &room));
#else
    checked(H5Dread_chunk(source.dataset_.id(), H5P_DEFAULT, &row, &skipped_filters, chunk.data()));
#endif
    checked(H5Dwrite_chunk(dataset_.id(), H5P_DEFAULT, skipped_filters, &row, chunk.size(),
                           chunk.data()));
}

Hdf5File Hdf5File::create(const std::filesystem::path& path, Readers readers) {
    const Hdf5Handle access = file_access();
    // Never older than 1.8, which brought checksums of metadata and large attributes.
    const H5F_libver_t oldest = readers == Readers::from_1_8 ? H5F_LIBVER_V18 : H5F_LIBVER_V110;
    checked(H5Pset_libver_bounds(access.id(), oldest, H5F_LIBVER_V110));
    // A cached chunk would be written as its table is destroyed, which cannot tell of a full disk.
    checked(H5Pset_cache(access.id(), 0, 0, 0, 0));
    return Hdf5File({H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, access.id()), H5Fclose});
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

void Hdf5File::set_bytes(const std::string& name, std::string_view bytes) {
    if (bytes.empty()) return;
    write_attribute(file_.id(), name, H5T_NATIVE_UINT8, bytes.data(), list_space(bytes.size()));
}

std::string Hdf5File::bytes(const std::string& name) const {
    if (checked(H5Aexists(file_.id(), name.c_str())) == 0) return {};
    const Hdf5Handle attribute(H5Aopen(file_.id(), name.c_str(), H5P_DEFAULT), H5Aclose);
    const Hdf5Handle space(H5Aget_space(attribute.id()), H5Sclose);
    std::string bytes(static_cast<std::size_t>(checked(H5Sget_simple_extent_npoints(space.id()))),
                      '\0');
    checked(H5Aread(attribute.id(), H5T_NATIVE_UINT8, bytes.data()));
    return bytes;
}

std::optional<Hdf5Table> Hdf5File::table(const std::string& name) const {
    if (checked(H5Lexists(file_.id(), name.c_str(), H5P_DEFAULT)) == 0) return std::nullopt;
    return Hdf5Table({H5Dopen2(file_.id(), name.c_str(), H5P_DEFAULT), H5Dclose});
}

Hdf5Table Hdf5File::create_table(const std::string& name, const Hdf5Columns& columns,
                                 std::uint64_t rows, std::uint64_t rows_per_chunk,
                                 Compression compression) {
    const hsize_t count = rows;
    const hsize_t unlimited = H5S_UNLIMITED;
    const hsize_t chunk = rows_per_chunk;
    const Hdf5Handle space(H5Screate_simple(1, &count, &unlimited), H5Sclose);
    const Hdf5Handle creation = table_creation();
    checked(H5Pset_chunk(creation.id(), 1, &chunk));
    if (compression != Compression::none) {
        checked(H5Pset_shuffle(creation.id()));
        checked(H5Pset_deflate(creation.id(), deflate_level));
    }
    if (compression == Compression::deflate_with_checksum) {
        checked(H5Pset_fletcher32(creation.id()));
    }
    return Hdf5Table(create_dataset(file_.id(), name, columns, space, creation));
}

void Hdf5File::create_virtual_table(const std::string& name, const Hdf5Columns& columns,
                                    std::uint64_t rows, const std::vector<VirtualSource>& sources) {
    const Hdf5Handle creation = table_creation();
    checked(
        H5Pset_fill_value(creation.id(), row_type(columns).id(), row_of_unknowns(columns).data()));
    const Hdf5Handle part = list_space(rows);
    for (const VirtualSource& source : sources) {
        select_rows(part, source.first, source.end - source.first);
        checked(
            H5Pset_virtual(creation.id(), part.id(), source.file.c_str(), name.c_str(), part.id()));
    }
    create_dataset(file_.id(), name, columns, list_space(rows), creation).close();
}

void Hdf5File::link_table(const std::string& name, const std::string& file) {
    checked(H5Lcreate_external(file.c_str(), name.c_str(), file_.id(), name.c_str(), H5P_DEFAULT,
                               H5P_DEFAULT));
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
