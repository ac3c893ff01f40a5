// The only door to the HDF5 library: a file with attributes and one-dimensional tables.
// HDF5 may be built without thread safety, so only one thread at a time may use these.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace berth::record {

class Hdf5Error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

struct Hdf5Column {
    enum class Type : std::uint8_t {
        int32,
        int64,
        float64,
        text,        ///< Of any length; in memory, a `const char*`.
        word,        ///< ASCII of at most `size` bytes, padded with zeros.
        short_text,  ///< The same in UTF-8.
    };

    std::string name;
    std::string unit;
    Type type{};
    std::size_t size = 0;
};

inline constexpr std::size_t widest_short_text = 4096;

enum class Compression : std::uint8_t {
    none,
    deflate,
    deflate_with_checksum,  ///< Not for a table that has text of any length.
};

/// In memory a table's rows are their columns, packed end to end.
using Hdf5Columns = std::vector<Hdf5Column>;

[[nodiscard]] std::size_t row_size(const Hdf5Columns& columns);

/// A virtual table's rows from `first` up to `end` are the same rows of that file's table.
struct VirtualSource {
    std::string file;  ///< From the folder of the file that names it.
    std::uint64_t first = 0;
    std::uint64_t end = 0;
};

/// An id of HDF5's, with the function that closes it.
class Hdf5Handle {
public:
    /// Throws if `id` is HDF5's sign of failure.
    Hdf5Handle(std::int64_t id, int (*close)(std::int64_t));
    Hdf5Handle(Hdf5Handle&& other) noexcept;
    Hdf5Handle& operator=(Hdf5Handle&&) = delete;
    ~Hdf5Handle();

    [[nodiscard]] std::int64_t id() const { return id_; }
    void close();

private:
    std::int64_t id_;
    int (*close_)(std::int64_t);
};

class Hdf5Table {
public:
    explicit Hdf5Table(Hdf5Handle dataset) : dataset_(std::move(dataset)) {}

    [[nodiscard]] std::uint64_t row_count() const;
    [[nodiscard]] bool is_virtual() const;

    /// In the form that it is best read in; nothing if the table has no such column.
    [[nodiscard]] std::optional<Hdf5Column> column(const std::string& name) const;

    /// Text is valid only during the call.
    void read(const Hdf5Columns& columns, std::uint64_t first, std::uint64_t count,
              const std::function<void(std::string_view rows)>& on_rows) const;
    void write(const Hdf5Columns& columns, std::uint64_t first, std::string_view rows);

    /// Whether both are compressed, and so alike that a chunk of one is a chunk of the other.
    [[nodiscard]] bool has_chunks_like(const Hdf5Table& other) const;

    /// Copies the chunk that starts at that row, as it is stored.
    void copy_chunk(const Hdf5Table& source, std::uint64_t first);

private:
    Hdf5Handle dataset_;
};

class Hdf5File {
public:
    /// The oldest HDF5 that can read a file. Virtual tables need 1.10, whose indices are smaller.
    enum class Readers : std::uint8_t { from_1_8, from_1_10 };

    [[nodiscard]] static Hdf5File create(const std::filesystem::path& path,
                                         Readers readers = Readers::from_1_8);
    [[nodiscard]] static Hdf5File open(const std::filesystem::path& path);

    void set_attribute(const std::string& name, std::int64_t value);
    [[nodiscard]] std::optional<std::int64_t> attribute(const std::string& name) const;

    /// An attribute of bytes, which reads as empty if it is missing.
    void set_bytes(const std::string& name, std::string_view bytes);
    [[nodiscard]] std::string bytes(const std::string& name) const;

    [[nodiscard]] std::optional<Hdf5Table> table(const std::string& name) const;

    /// Each unit becomes an attribute "<column>_unit". A chunk that is never written takes no room.
    [[nodiscard]] Hdf5Table create_table(const std::string& name, const Hdf5Columns& columns,
                                         std::uint64_t rows, std::uint64_t rows_per_chunk,
                                         Compression compression);

    /// Sources may overlap, or be missing. A row that none gives reads as -1 and NaN.
    void create_virtual_table(const std::string& name, const Hdf5Columns& columns,
                              std::uint64_t rows, const std::vector<VirtualSource>& sources);

    /// Makes the name lead to the table of that name in another file.
    void link_table(const std::string& name, const std::string& file);

    /// Throws if not everything reached the file, which the destructor would not tell.
    void close();

private:
    explicit Hdf5File(Hdf5Handle file) : file_(std::move(file)) {}

    Hdf5Handle file_;
};

/// Of the library that is loaded, as in "1.10.8".
[[nodiscard]] std::string hdf5_version();

}  // namespace berth::record
