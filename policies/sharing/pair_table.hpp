// Measured speeds of two jobs on one device, by their classes.
#pragma once

#include <map>
#include <tuple>

#include "policies/core/ids.hpp"

namespace berth {

class PairTable {
public:
    /// Each speed is over that job's own when it is alone on the device. Two jobs of one class both
    /// get the mean.
    void add(DeviceId device, ClassId first, ClassId second, double of_first, double of_second) {
        const bool can_run = of_first > 0 && of_second > 0;
        if (first == second) of_first = of_second = (of_first + of_second) / 2;
        speeds_[{device, first, second}] = can_run ? of_first : 0;
        speeds_[{device, second, first}] = can_run ? of_second : 0;
    }

    /// 0 if the two cannot run together.
    [[nodiscard]] double speed(DeviceId device, ClassId own, ClassId neighbour) const {
        const auto found = speeds_.find({device, own, neighbour});
        return found == speeds_.end() ? 0 : found->second;
    }

private:
    std::map<std::tuple<DeviceId, ClassId, ClassId>, double> speeds_;
};

}  // namespace berth
