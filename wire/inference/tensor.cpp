#include "wire/inference/tensor.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace berth::wire {
namespace {

struct Description {
    std::string_view name;
    std::size_t size;
};

constexpr auto datatypes = std::to_array<Description>({{"BOOL", 1},
                                                       {"UINT8", 1},
                                                       {"UINT16", 2},
                                                       {"UINT32", 4},
                                                       {"UINT64", 8},
                                                       {"INT8", 1},
                                                       {"INT16", 2},
                                                       {"INT32", 4},
                                                       {"INT64", 8},
                                                       {"FP16", 2},
                                                       {"BF16", 2},
                                                       {"FP32", 4},
                                                       {"FP64", 8},
                                                       {"BYTES", 0}});

/// The bytes of the first `count` elements.
std::size_t length_of(Datatype datatype, std::string_view bytes, std::size_t count) {
    if (datatype != Datatype::bytes) return count * size_of(datatype);
    const std::size_t before = bytes.size();
    for (; count > 0; --count) std::ignore = take_string(bytes);
    return before - bytes.size();
}

}  // namespace

std::string_view name_of(Datatype datatype) {
    return datatypes.at(static_cast<std::size_t>(datatype)).name;
}

std::optional<Datatype> datatype_named(std::string_view name) {
    const auto* const found = std::ranges::find(datatypes, name, &Description::name);
    if (found == datatypes.end()) return std::nullopt;
    return static_cast<Datatype>(found - datatypes.begin());
}

std::size_t size_of(Datatype datatype) {
    return datatypes.at(static_cast<std::size_t>(datatype)).size;
}

std::string shape_text(const Shape& shape) {
    return fmt::format("[{}]", fmt::join(shape, ","));
}

std::size_t element_count(const Shape& shape) {
    constexpr std::int64_t most = std::int64_t{1} << 48U;
    // A length of 0 must not hide an overflow among the others.
    std::int64_t product = 1;
    for (const std::int64_t length : shape) {
        if (length < 0 || length > most / product) {
            throw ProtocolError(fmt::format("the shape {} {}", shape_text(shape),
                                            length < 0 ? "has a negative length" : "overflows"));
        }
        product *= std::max<std::int64_t>(length, 1);
    }
    return std::ranges::count(shape, 0) > 0 ? 0 : static_cast<std::size_t>(product);
}

std::string_view take_string(std::string_view& bytes) {
    std::uint32_t length = 0;
    if (bytes.size() >= sizeof length) std::memcpy(&length, bytes.data(), sizeof length);
    if (bytes.size() < sizeof length + length) {
        throw ProtocolError(
            "a BYTES tensor has fewer elements than its shape, or one is cut short");
    }
    const std::string_view element = bytes.substr(sizeof length, length);
    bytes.remove_prefix(sizeof length + length);
    return element;
}

void Tensor::check() const {
    const std::size_t count = element_count(shape);
    if (const std::size_t needed = length_of(datatype, bytes, count); needed != bytes.size()) {
        throw ProtocolError(fmt::format(
            "\"{}\" has {} bytes of data, but {} elements of {}, as in its shape {}, take {}", name,
            bytes.size(), count, name_of(datatype), shape_text(shape), needed));
    }
    if (datatype == Datatype::boolean &&
        bytes.find_first_not_of(std::string_view("\0\1", 2)) != std::string::npos) {
        throw ProtocolError(fmt::format("\"{}\" has a BOOL that is neither 0 nor 1", name));
    }
}

Tensor Tensor::without_rows() const {
    Tensor empty{name, datatype, shape, "", parameters};
    empty.shape.front() = 0;
    return empty;
}

void Tensor::append_rows(const Tensor& from, std::size_t first, std::size_t count) {
    if (count == 0) return;
    const std::size_t width = element_count(from.shape) / from.rows();
    std::string_view rest = from.bytes;
    rest.remove_prefix(length_of(datatype, rest, first * width));
    bytes += rest.substr(0, length_of(datatype, rest, count * width));
    shape.front() += static_cast<std::int64_t>(count);
}

bool Tensor::has_rows_like(const Tensor& other) const {
    return name == other.name && datatype == other.datatype && !shape.empty() &&
           shape.size() == other.shape.size() &&
           std::equal(shape.begin() + 1, shape.end(), other.shape.begin() + 1);
}

void Tensor::append_string(std::string_view element) {
    append_bytes(bytes, static_cast<std::uint32_t>(element.size()));
    bytes += element;
}

std::size_t bytes_in(const Tensors& tensors) {
    std::size_t sum = 0;
    for (const Tensor& tensor : tensors) sum += tensor.bytes.size();
    return sum;
}

}  // namespace berth::wire
