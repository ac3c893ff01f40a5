#include "workloads/model/evaluation.hpp"

#include <algorithm>
#include <numeric>

namespace berth::workloads {

Evaluation evaluate(Network& network, const Dataset& data, const Gang& gang,
                    const std::function<void(double)>& on_batch) {
    Device& device = gang.device();
    const std::size_t capacity = network.layout().capacity;
    const Job::Share own = gang.job().share_of(data.size());
    std::vector<std::size_t> samples(own.size());
    std::iota(samples.begin(), samples.end(), own.first);
    const auto batch_from = [&](std::size_t first) {
        return std::span(samples).subspan(first, std::min(capacity, samples.size() - first));
    };

    const Routine whole_batch = device.record([&] { network.forward(capacity); });
    Feeder feeder(device, network.layout());
    std::vector<float> results(2 * capacity);
    double own_loss = 0;
    std::string own_predictions;
    own_predictions.reserve(samples.size());
    feeder.gather(data, batch_from(0));
    while (own_predictions.size() < samples.size()) {
        const Stopwatch stopwatch;
        const std::size_t count = batch_from(own_predictions.size()).size();
        network.load(feeder.with({}));
        if (count == capacity) {
            whole_batch();
        } else {
            network.forward(count);
        }
        feeder.gather(data, batch_from(own_predictions.size() + count));
        device.download(network.results(), results);
        for (std::size_t i = 0; i < count; ++i) {
            own_loss += results[i];
            own_predictions += static_cast<char>(static_cast<std::uint8_t>(results[capacity + i]));
        }
        if (on_batch) on_batch(stopwatch.seconds());
    }

    Evaluation whole;
    for (const std::string& part : gang.peers().all_gather(own_predictions)) {
        whole.predictions += part;
    }
    for (const double part : gang.peers().all_gather(own_loss)) whole.loss += part;
    for (std::size_t sample = 0; sample < data.size(); ++sample) {
        if (static_cast<std::uint8_t>(whole.predictions[sample]) == data.labels[sample]) {
            ++whole.accuracy;
        }
    }
    whole.loss /= static_cast<double>(data.size());
    whole.accuracy /= static_cast<double>(data.size());
    return whole;
}

}  // namespace berth::workloads
