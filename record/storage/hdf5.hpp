// The only door to the HDF5 library: a file with attributes and one-dimensional tables.
// HDF5 may be built without thread safety, so only one thread at a time may use these.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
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

struct Column {
    enum class Type : std::uint8_t {
        int32,
        int64,
        float64,
        text,  ///< Of any length; in memory, a `const char*`.
        word,  ///< Of at most `size` bytes, padded with zeros.
    };

    std::string name;
    std::string unit;
    Type type{};
    std::size_t size = 0;
};

/// In memory a table's rows are their columns, packed end to end.
using Columns = std::vector<Column>;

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

class Hdf5File {
public:
    [[nodiscard]] static Hdf5File create(const std::filesystem::path& path);
    [[nodiscard]] static Hdf5File open(const std::filesystem::path& path);

    void set_attribute(const std::string& name, std::int64_t value);
    [[nodiscard]] std::optional<std::int64_t> attribute(const std::string& name) const;

    /// Makes the table on its first call. Each unit becomes an attribute "<column>_unit".
    void append(const std::string& table, const Columns& columns, std::string_view rows);

    /// Passes on the block of rows that starts at `first`, and returns how many it has: 0 at the
    /// end of the table. Text is valid only during the call.
    std::size_t read_block(const std::string& table, const Columns& columns, std::size_t first,
                           const std::function<void(std::string_view rows)>& on_rows) const;

    /// Throws if not everything reached the file, which the destructor would not tell.
    void close();

private:
    explicit Hdf5File(Hdf5Handle file) : file_(std::move(file)) {}

    Hdf5Handle file_;
};

/// Of the library that is loaded, as in "1.10.8".
[[nodiscard]] std::string hdf5_version();

}  // namespace berth::record
