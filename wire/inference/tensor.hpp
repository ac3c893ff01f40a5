// Tensors as the Open Inference Protocol has them: little-endian, row-major and unpadded.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace berth::wire {

/// The statuses that berth answers with.
enum class Status : std::uint16_t {
    none = 0,  ///< No answer came.
    ok = 200,
    bad_request = 400,
    unauthorised = 401,
    not_found = 404,
    wrong_method = 405,
    too_slow = 408,
    too_large = 413,
    unprocessable = 422,  ///< Only from a replica, for which it is a bad request.
    too_many = 429,
    failed = 500,
    bad_gateway = 502,
    unavailable = 503,
};

/// A fault that is answered with its status and its message.
class ProtocolError : public std::runtime_error {
public:
    explicit ProtocolError(const std::string& message, Status status = Status::bad_request)
        : std::runtime_error(message), status_(status) {}

    [[nodiscard]] Status status() const { return status_; }

private:
    Status status_;
};

enum class Datatype : std::uint8_t {
    boolean,
    uint8,
    uint16,
    uint32,
    uint64,
    int8,
    int16,
    int32,
    int64,
    fp16,
    bf16,
    fp32,
    fp64,
    bytes,  ///< Each element is a 4-byte length, and then that many bytes.
};

[[nodiscard]] std::string_view name_of(Datatype datatype);
[[nodiscard]] std::optional<Datatype> datatype_named(std::string_view name);

/// The size of one element; 0 for `bytes`.
[[nodiscard]] std::size_t size_of(Datatype datatype);

using Shape = std::vector<std::int64_t>;
inline constexpr std::int64_t any_length = -1;

[[nodiscard]] std::string shape_text(const Shape& shape);

/// Throws ProtocolError for a negative length, or a product that no memory could hold.
[[nodiscard]] std::size_t element_count(const Shape& shape);

/// The "parameters" of a message or a tensor, but for the transport's own. Each value is JSON text.
using Parameters = std::map<std::string, std::string>;

struct Tensor {
    std::string name;
    Datatype datatype{};
    Shape shape;
    std::string bytes;
    Parameters parameters;

    /// Along the first dimension; 1 if there is none.
    [[nodiscard]] std::size_t rows() const {
        return shape.empty() ? 1 : static_cast<std::size_t>(shape.front());
    }

    /// Throws ProtocolError unless the bytes are exactly the shape's elements.
    void check() const;

    /// These two require tensors that pass `check`, have a first dimension, and are alike in the
    /// others.
    [[nodiscard]] Tensor without_rows() const;
    void append_rows(const Tensor& from, std::size_t first, std::size_t count);

    [[nodiscard]] bool has_rows_like(const Tensor& other) const;

    void append_string(std::string_view element);
};

using Tensors = std::vector<Tensor>;

[[nodiscard]] std::size_t bytes_in(const Tensors& tensors);

/// Removes the first element from the bytes of a `bytes` tensor. Throws ProtocolError.
[[nodiscard]] std::string_view take_string(std::string_view& bytes);

/// Calls `visit` with a value of the C++ type of a number or boolean. Returns false for the others.
bool with_type_of(Datatype datatype, const auto& visit) {
    switch (datatype) {
        case Datatype::boolean: visit(bool{}); return true;
        case Datatype::uint8: visit(std::uint8_t{}); return true;
        case Datatype::uint16: visit(std::uint16_t{}); return true;
        case Datatype::uint32: visit(std::uint32_t{}); return true;
        case Datatype::uint64: visit(std::uint64_t{}); return true;
        case Datatype::int8: visit(std::int8_t{}); return true;
        case Datatype::int16: visit(std::int16_t{}); return true;
        case Datatype::int32: visit(std::int32_t{}); return true;
        case Datatype::int64: visit(std::int64_t{}); return true;
        case Datatype::fp32: visit(float{}); return true;
        case Datatype::fp64: visit(double{}); return true;
        default: return false;
    }
}

template <typename T>
void append_bytes(std::string& bytes, T value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace berth::wire
