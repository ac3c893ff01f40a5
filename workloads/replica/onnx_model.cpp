// An ONNX model on ONNX Runtime. It is a program of its own, as that library is optional.
#include <onnxruntime_cxx_api.h>
#include <sched.h>

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "workloads/client/errors.hpp"
#include "workloads/client/job.hpp"
#include "workloads/replica/replica.hpp"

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

wire::TensorSpec spec_of(std::string name, const Ort::TypeInfo& type) {
    if (type.GetONNXType() == ONNX_TYPE_TENSOR) {
        const auto tensor = type.GetTensorTypeAndShapeInfo();
        const auto* const found = std::ranges::find(element_types, tensor.GetElementType());
        if (found != element_types.end()) {
            return {std::move(name), static_cast<Datatype>(found - element_types.begin()),
                    tensor.GetShape()};
        }
    }
    throw BadInput(fmt::format(
        "the model's \"{}\" is not a tensor of a type that the protocol has; export it as one",
        name));
}

/// Left to itself, the runtime would pin a thread to every core of the machine.
int threads_for(std::size_t copies) {
    cpu_set_t cpus;
    int threads = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
    if (const auto cores = environment_value("OMP_NUM_THREADS")) {
        threads = std::min(threads, static_cast<int>(std::strtol(cores->c_str(), nullptr, 10)));
    }
    return std::max(1, threads / static_cast<int>(copies));
}

Ort::SessionOptions options_for(std::size_t copies) {
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(threads_for(copies));
    options.SetInterOpNumThreads(1);
    options.AddConfigEntry("session.intra_op.allow_spinning", "0");
    if (environment_value("CUDA_VISIBLE_DEVICES").value_or("-1") == "-1") return options;
    try {
        OrtCUDAProviderOptions cuda;
        // The exhaustive search would run again for every size of batch.
        cuda.cudnn_conv_algo_search = OrtCudnnConvAlgoSearchHeuristic;
        // Memory is taken only as it is needed, since the GPU may be shared.
        cuda.arena_extend_strategy = 1;
        options.AppendExecutionProvider_CUDA(cuda);
    } catch (const Ort::Exception& error) {
        throw BadInput(
            fmt::format("this ONNX Runtime cannot use the GPU ({}); build berth against its CUDA "
                        "build, or give the "
                        "variant device = \"cpu\"",
                        error.what()));
    }
    return options;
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

std::vector<const char*> names_of(const std::vector<wire::TensorSpec>& specs) {
    std::vector<const char*> names;
    names.reserve(specs.size());
    for (const wire::TensorSpec& spec : specs) names.push_back(spec.name.c_str());
    return names;
}

class OnnxModel final : public Model {
public:
    OnnxModel(const Ort::Env& environment, const std::string& path, std::size_t copies)
        : session_(environment, path.c_str(), options_for(copies)) {
        const Ort::AllocatorWithDefaultOptions allocator;
        for (std::size_t i = 0; i < session_.GetInputCount(); ++i) {
            signature_.inputs.push_back(spec_of(session_.GetInputNameAllocated(i, allocator).get(),
                                                session_.GetInputTypeInfo(i)));
        }
        for (std::size_t i = 0; i < session_.GetOutputCount(); ++i) {
            signature_.outputs.push_back(
                spec_of(session_.GetOutputNameAllocated(i, allocator).get(),
                        session_.GetOutputTypeInfo(i)));
        }
    }

    [[nodiscard]] wire::Metadata describe() const override {
        return {.platform = "onnx_onnxv1", .signature = signature_};
    }

    [[nodiscard]] wire::Tensors run(const wire::Tensors& inputs) override try {
        std::vector<Ort::Value> values;
        values.reserve(inputs.size());
        for (const wire::Tensor& input : inputs) values.push_back(value_of(input));
        wire::Tensors outputs;
        for (const Ort::Value& value : session_.Run(
                 Ort::RunOptions(), names_of(signature_.inputs).data(), values.data(),
                 values.size(), names_of(signature_.outputs).data(), signature_.outputs.size())) {
            outputs.push_back(tensor_of(signature_.outputs[outputs.size()], value));
        }
        return outputs;
    } catch (const Ort::Exception& error) {
        const bool is_the_inputs_fault = error.GetOrtErrorCode() == ORT_INVALID_ARGUMENT;
        throw wire::ProtocolError(
            error.what(), is_the_inputs_fault ? wire::Status::bad_request : wire::Status::failed);
    }

private:
    Ort::Session session_;
    wire::Signature signature_;
};

int serve_onnx(const Arguments& arguments) {
    Ort::Env environment(ORT_LOGGING_LEVEL_WARNING, "berth");
    environment.DisableTelemetryEvents();
    return serve_model(arguments, [&](const std::string& path, std::size_t copies) {
        return std::make_unique<OnnxModel>(environment, path, copies);
    });
}

}  // namespace
}  // namespace berth::workloads

int main(int argc, char** argv) {
    return berth::workloads::run_program(berth::workloads::serve_onnx, {argv + 1, argv + argc});
}
