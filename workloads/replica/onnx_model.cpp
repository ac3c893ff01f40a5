// An ONNX model on ONNX Runtime. It is a program of its own, as that library is optional.
#include <onnxruntime_cxx_api.h>
#include <sched.h>

#include <algorithm>

#include <fmt/format.h>

#include "workloads/client/errors.hpp"
#include "workloads/client/job.hpp"
#include "workloads/replica/onnx_failure.hpp"
#include "workloads/replica/onnx_tensors.hpp"
#include "workloads/replica/replica.hpp"

namespace berth::workloads {
namespace {

/// Some exporters list every weight as an input with a default, which is more than the front end
/// reads of a model's metadata.
constexpr std::size_t most_defaults = 1000;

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

class OnnxModel final : public Model {
public:
    OnnxModel(const Ort::Env& environment, const std::string& path, std::size_t copies)
        : session_(environment, path.c_str(), options_for(copies)) {
        const Ort::AllocatorWithDefaultOptions allocator;
        for (std::size_t i = 0; i < session_.GetInputCount(); ++i) {
            signature_.inputs.push_back(spec_of(session_.GetInputNameAllocated(i, allocator).get(),
                                                session_.GetInputTypeInfo(i)));
        }
        // An overridable initializer is an input with a default.
        const std::size_t defaults = session_.GetOverridableInitializerCount();
        for (std::size_t i = 0; i < std::min(defaults, most_defaults); ++i) {
            auto spec =
                plain_spec(session_.GetOverridableInitializerNameAllocated(i, allocator).get(),
                           session_.GetOverridableInitializerTypeInfo(i));
            if (spec) signature_.inputs.emplace_back(std::move(*spec)).is_optional = true;
        }
        for (std::size_t i = 0; i < session_.GetOutputCount(); ++i) {
            output_names_.emplace_back(session_.GetOutputNameAllocated(i, allocator).get());
            std::ranges::move(output_specs(output_names_.back(), session_.GetOutputTypeInfo(i)),
                              std::back_inserter(signature_.outputs));
        }
    }

    [[nodiscard]] wire::Metadata describe() const override {
        return {.platform = "onnx_onnxv1", .signature = signature_};
    }

    [[nodiscard]] wire::Tensors run(const wire::Tensors& inputs) override try {
        std::vector<const char*> given;
        std::vector<Ort::Value> values;
        for (const wire::Tensor& input : inputs) {
            given.push_back(input.name.c_str());
            values.push_back(value_of(input));
        }
        std::vector<const char*> wanted(output_names_.size());
        std::ranges::transform(output_names_, wanted.begin(), &std::string::c_str);
        return tensors_of(signature_.outputs,
                          session_.Run(Ort::RunOptions(), given.data(), values.data(),
                                       values.size(), wanted.data(), wanted.size()));
    } catch (const Ort::Exception& error) {
        throw failure_of_a_call(error.GetOrtErrorCode(), error.what());
    }

private:
    Ort::Session session_;
    std::vector<std::string> output_names_;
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
