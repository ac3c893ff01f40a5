// A checkpoint of the built-in training, on the program's own device.
#include <algorithm>
#include <cmath>

#include "workloads/model/checkpoint.hpp"
#include "workloads/replica/replica.hpp"

namespace berth::workloads {
namespace {

/// Larger batches are made in several passes.
constexpr std::size_t capacity = 256;

class CheckpointModel final : public Model {
public:
    explicit CheckpointModel(const Checkpoint& checkpoint)
        : features_(checkpoint.widths.front()),
          classes_(checkpoint.widths.back()),
          accuracy_(checkpoint.accuracy),
          device_(open_device(Job{}, Precision::fp32)),
          network_(*device_, checkpoint.widths, checkpoint.parameters, capacity),
          batch_(network_.layout().floats_for(capacity)) {}

    [[nodiscard]] wire::Metadata describe() const override {
        const auto rows_of = [](std::size_t width) {
            return wire::Shape{wire::any_length, static_cast<std::int64_t>(width)};
        };
        wire::Metadata metadata{
            .platform = "berth_checkpoint",
            .signature = {{{"pixels", wire::Datatype::uint8, rows_of(features_)}},
                          {{"probabilities", wire::Datatype::fp32, rows_of(classes_)},
                           {"label", wire::Datatype::int64, {wire::any_length}}}}};
        if (!std::isnan(accuracy_)) metadata.figures["accuracy"] = accuracy_;
        return metadata;
    }

    [[nodiscard]] wire::Tensors run(const wire::Tensors& inputs) override {
        const wire::Tensor& pixels = inputs.front();
        const std::int64_t rows = pixels.shape.front();
        wire::Tensors outputs{
            {"probabilities", wire::Datatype::fp32, {rows, static_cast<std::int64_t>(classes_)}},
            {"label", wire::Datatype::int64, {rows}}};
        for (std::size_t first = 0; first < pixels.rows(); first += capacity) {
            const std::size_t count = std::min(capacity, pixels.rows() - first);
            const BatchLayout& layout = network_.layout();
            std::copy_n(&pixels.bytes[first * features_], count * features_,
                        layout.pixels_in(batch_.data()));
            network_.load(std::span(batch_).first(layout.floats_for(count)));
            network_.forward(count);
            const Matrix logits = network_.logits(count);
            std::vector<float> values = device_->copy_of(logits.cells, logits.stride * count);
            for (std::size_t sample = 0; sample < count; ++sample) {
                append_softmax(std::span(values).subspan(sample * logits.stride, classes_),
                               outputs);
            }
        }
        return outputs;
    }

private:
    static void append_softmax(std::span<float> logits, wire::Tensors& outputs) {
        const auto best = std::ranges::max_element(logits);
        wire::append_bytes<std::int64_t>(outputs[1].bytes, best - logits.begin());
        float sum = 0;
        for (const float highest = *best; float& logit : logits) {
            sum += logit = std::exp(logit - highest);
        }
        for (const float weight : logits) wire::append_bytes(outputs[0].bytes, weight / sum);
    }

    std::size_t features_;
    std::size_t classes_;
    double accuracy_;
    std::unique_ptr<Device> device_;
    Network network_;
    std::vector<float> batch_;
};

}  // namespace

int replica(const Arguments& arguments) {
    return serve_model(arguments, [](const std::string& given, std::size_t /*copies*/) {
        const std::filesystem::path path = choose_checkpoint(given);
        return std::make_unique<CheckpointModel>(Checkpoint::decode(read_whole_file(path), path));
    });
}

}  // namespace berth::workloads
