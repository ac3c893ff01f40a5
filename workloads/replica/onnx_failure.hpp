// What a client is told when ONNX Runtime fails a call.
#pragma once

#include <onnxruntime_c_api.h>

#include "wire/inference/tensor.hpp"

namespace berth::workloads {

[[nodiscard]] wire::ProtocolError failure_of_a_call(OrtErrorCode code, std::string_view message);

}  // namespace berth::workloads
