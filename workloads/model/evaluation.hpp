#pragma once

#include <functional>
#include <string>

#include "workloads/device/gang.hpp"
#include "workloads/model/network.hpp"

namespace berth::workloads {

struct Evaluation {
    double loss = 0;
    double accuracy = 0;
    std::string predictions;  ///< A byte for each sample: its likeliest class.
};

/// Each rank takes its share of the samples, and all get the whole result. `on_batch` is given
/// the seconds that each of this rank's batches took.
[[nodiscard]] Evaluation evaluate(Network& network, const Dataset& data, const Gang& gang,
                                  const std::function<void(double)>& on_batch = {});

}  // namespace berth::workloads
