#include "workloads/model/evaluation.hpp"

#include <algorithm>
#include <numeric>

namespace berth::workloads {

Evaluation evaluate(Network& network, const Dataset& data, const Gang& gang,
                    const std::function<void(double)>& on_batch) {
    const auto [first, last] = gang.job().share_of(data.size());
    double own_loss = 0;
    std::string own_predictions;
    std::vector<std::size_t> samples;
    Batch batch;
    for (std::size_t next = first; next < last; next += samples.size()) {
        const Stopwatch stopwatch;
        samples.resize(std::min(network.capacity(), last - next));
        std::iota(samples.begin(), samples.end(), next);
        data.gather(samples, batch);
        network.forward(batch, 1);
        for (const float loss : gang.device().copy_of(network.losses().cells, samples.size())) {
            own_loss += loss;
        }
        for (const float predicted :
             gang.device().copy_of(network.predictions().cells, samples.size())) {
            own_predictions += static_cast<char>(static_cast<std::uint8_t>(predicted));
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
