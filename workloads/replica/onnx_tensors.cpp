#include "workloads/replica/onnx_tensors.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "workloads/client/errors.hpp"

namespace berth::workloads {
namespace {

using wire::Datatype;

/// In the order of wire::Datatype.
constexpr std::array element_types{
    ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL,     ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16,   ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT32,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT64,   ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT16,    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64,    ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_BFLOAT16, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT,
    ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE,   ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING};

std::optional<Datatype> datatype_of(ONNXTensorElementDataType type) {
    const auto* const found = std::ranges::find(element_types, type);
    if (found == element_types.end()) return std::nullopt;
    return static_cast<Datatype>(found - element_types.begin());
}

/// An older runtime shows a tensor of unknown rank as a scalar.
bool has_rank([[maybe_unused]] const Ort::ConstTensorTypeAndShapeInfo& tensor) {
#if ORT_API_VERSION >= 24
    return tensor.HasShape();
#else
    return true;
#endif
}

[[noreturn]] void reject_type(const std::string& name, ONNXType type) {
    const char* kind = "of a type that the protocol lacks";
    if (type == ONNX_TYPE_SEQUENCE) kind = "a sequence, which the protocol cannot carry";
    if (type == ONNX_TYPE_MAP) kind = "a map, which the protocol cannot carry";
    throw BadInput(fmt::format(
        "the model's \"{}\" is {}; export it as tensors of numbers, booleans or strings", name,
        kind));
}

wire::Tensor tensor_of(const wire::TensorSpec& spec, const Ort::Value& value) {
    const auto shape = value.GetTensorTypeAndShapeInfo();
    wire::Tensor tensor{spec.name, spec.datatype, shape.GetShape()};
    const std::size_t count = shape.GetElementCount();
    if (spec.datatype == Datatype::bytes) {
        for (std::size_t i = 0; i < count; ++i) {
            tensor.append_string(value.GetStringTensorElement(i));
        }
    } else if (count > 0) {
        tensor.bytes.assign(value.GetTensorData<char>(), count * size_of(spec.datatype));
    }
    return tensor;
}

/// The keys or the values of a sequence of maps, with a row for each map.
wire::Tensor table_of(const wire::TensorSpec& spec, const Ort::Value& maps, bool is_of_keys) {
    const Ort::AllocatorWithDefaultOptions allocator;
    const auto rows = static_cast<int>(maps.GetCount());
    wire::Tensor table{spec.name, spec.datatype, {rows, 0}};
    for (int i = 0; i < rows; ++i) {
        const wire::Tensor row =
            tensor_of(spec, maps.GetValue(i, allocator).GetValue(is_of_keys ? 0 : 1, allocator));
        table.shape.back() = row.shape.front();
        table.bytes += row.bytes;
    }
    return table;
}

}  // namespace

std::optional<wire::TensorSpec> plain_spec(const std::string& name, const Ort::TypeInfo& type) {
    if (type.GetONNXType() != ONNX_TYPE_TENSOR) return std::nullopt;
    const auto tensor = type.GetTensorTypeAndShapeInfo();
    const auto datatype = datatype_of(tensor.GetElementType());
    if (!datatype) return std::nullopt;
    if (has_rank(tensor)) return wire::TensorSpec{name, *datatype, tensor.GetShape()};
    return wire::TensorSpec{name, *datatype, {wire::any_length}, false, true};
}

wire::TensorSpec spec_of(const std::string& name, const Ort::TypeInfo& type) {
    const bool is_optional = type.GetONNXType() == ONNX_TYPE_OPTIONAL;
    auto spec = is_optional ? plain_spec(name, type.GetOptionalTypeInfo().GetOptionalElementType())
                            : plain_spec(name, type);
    if (!spec) reject_type(name, type.GetONNXType());
    spec->is_optional = is_optional;
    return *spec;
}

std::vector<wire::TensorSpec> output_specs(const std::string& name, const Ort::TypeInfo& type) {
    if (type.GetONNXType() != ONNX_TYPE_SEQUENCE) return {spec_of(name, type)};
    const Ort::TypeInfo element = type.GetSequenceTypeInfo().GetSequenceElementType();
    if (element.GetONNXType() != ONNX_TYPE_MAP) reject_type(name, ONNX_TYPE_SEQUENCE);
    const auto map = element.GetMapTypeInfo();
    const auto keys = datatype_of(map.GetMapKeyType());
    const auto values = plain_spec(name, map.GetMapValueType());
    if (!keys || !values) reject_type(name, ONNX_TYPE_SEQUENCE);
    const wire::Shape table{wire::any_length, wire::any_length};
    return {{name, values->datatype, table}, {name + "_keys", *keys, table}};
}

Ort::Value value_of(const wire::Tensor& tensor) {
    Ort::Value value = Ort::Value::CreateTensor(
        Ort::AllocatorWithDefaultOptions(), tensor.shape.data(), tensor.shape.size(),
        element_types.at(static_cast<std::size_t>(tensor.datatype)));
    if (tensor.datatype != Datatype::bytes) {
        std::ranges::copy(tensor.bytes, value.GetTensorMutableData<char>());
        return value;
    }
    std::string_view rest = tensor.bytes;
    for (std::size_t i = 0; !rest.empty(); ++i) {
        const std::string_view element = wire::take_string(rest);
        std::ranges::copy(element, value.GetResizedStringTensorElementBuffer(i, element.size()));
    }
    return value;
}

wire::Tensors tensors_of(const std::vector<wire::TensorSpec>& specs,
                         const std::vector<Ort::Value>& values) {
    wire::Tensors outputs;
    for (auto next = specs.begin(); const Ort::Value& value : values) {
        const wire::TensorSpec& spec = *next++;
        if (value == nullptr || !value.HasValue()) continue;
        if (value.IsTensor()) {
            outputs.push_back(tensor_of(spec, value));
        } else {
            outputs.push_back(table_of(spec, value, false));
            outputs.push_back(table_of(*next++, value, true));
        }
    }
    return outputs;
}

}  // namespace berth::workloads
