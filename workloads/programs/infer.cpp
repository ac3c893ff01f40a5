#include <algorithm>

#include <fmt/format.h>

#include "workloads/client/errors.hpp"
#include "workloads/model/checkpoint.hpp"
#include "workloads/model/evaluation.hpp"
#include "workloads/programs/options.hpp"

namespace berth::workloads {
namespace {

std::string predictions_table(const Evaluation& result, const Dataset& data) {
    std::string table = "sample,predicted,label\n";
    for (std::size_t sample = 0; sample < data.size(); ++sample) {
        table +=
            fmt::format("{},{},{}\n", sample, static_cast<std::uint8_t>(result.predictions[sample]),
                        data.labels[sample]);
    }
    return table;
}

}  // namespace

int infer(const Arguments& arguments) {
    const Options options({{"checkpoint", nullptr,
                            "a checkpoint, or a folder from which to take the most accurate one"},
                           data_option,
                           generated_option,
                           {"batch", "256", "samples in a step, over all ranks"},
                           precision_option,
                           split_option},
                          arguments);
    const std::size_t batch = options.count("batch", 1, largest_batch);
    const std::filesystem::path given = options.text("checkpoint");
    const Dataset data = options.dataset(Split::test);
    const Job job = options.job();
    const std::filesystem::path path = job.rank == 0 ? choose_checkpoint(given) : given;
    const std::string bytes = job.rank == 0 ? read_whole_file(path) : "";

    const Gang gang(job, options.precision());
    const Checkpoint model = Checkpoint::decode(gang.peers().from_first(bytes), path);
    if (model.widths.front() != data.features || model.widths.back() < data.classes()) {
        throw BadInput(
            fmt::format("{}: is for {} pixels and {} classes, but the data has {} and {}; give the "
                        "data that it was trained on",
                        path.string(), model.widths.front(), model.widths.back(), data.features,
                        data.classes()));
    }
    const std::size_t step_size = std::min(batch, data.size());
    Network network(gang.device(), model.widths, model.parameters,
                    std::max<std::size_t>(1, job.share_of(step_size).size()));
    Reporter reporter;
    reporter.share_of_batch(job, step_size);
    std::size_t steps = 0;
    const Stopwatch stopwatch;
    const Evaluation result = evaluate(
        network, data, gang, [&](double seconds) { reporter.step({++steps, seconds, 0}); });
    reporter.metrics(fmt::format("accuracy={} loss={:.6g} samples={} samples_per_second={:.0f}",
                                 result.accuracy, result.loss, job.share_of(data.size()).size(),
                                 static_cast<double>(data.size()) / stopwatch.seconds()));
    if (job.rank == 0) {
        fmt::print("{}: accuracy {:.4f} on {} samples\n", path.string(), result.accuracy,
                   data.size());
        if (job.folder) {
            replace_file(*job.folder / "predictions.csv", predictions_table(result, data));
        }
    }
    gang.part();
    return 0;
}

}  // namespace berth::workloads
