// ONNX Runtime's types and values as the protocol's tensors.
#pragma once

#include <onnxruntime_cxx_api.h>

#include "wire/inference/signature.hpp"

namespace berth::workloads {

/// Nothing unless the type is a tensor of a datatype that the protocol has.
[[nodiscard]] std::optional<wire::TensorSpec> plain_spec(const std::string& name,
                                                         const Ort::TypeInfo& type);

/// The type may also be an optional tensor. Throws BadInput for any other.
[[nodiscard]] wire::TensorSpec spec_of(const std::string& name, const Ort::TypeInfo& type);

/// As `spec_of`, but a sequence of maps becomes two tables, of their values and of their keys.
/// scikit-learn's classifiers give such a map, from class to probability, for each row.
[[nodiscard]] std::vector<wire::TensorSpec> output_specs(const std::string& name,
                                                         const Ort::TypeInfo& type);

[[nodiscard]] Ort::Value value_of(const wire::Tensor& tensor);

/// Requires the values of all the outputs, and their specs. An optional output that has no value is
/// left out.
[[nodiscard]] wire::Tensors tensors_of(const std::vector<wire::TensorSpec>& specs,
                                       const std::vector<Ort::Value>& values);

}  // namespace berth::workloads
