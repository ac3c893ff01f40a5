// Boost with a prompt's length for its size.
#pragma once

#include <cmath>

#include "policies/core/time.hpp"

namespace berth {

class PromptBoost {
public:
    void add_delay(Seconds delay) { mean_delay_ += (delay - mean_delay_) / 500; }

    [[nodiscard]] Seconds head_start(double tokens) const {
        return mean_delay_ / 2 * std::log(1000 / std::max(tokens, 1.0));
    }

private:
    Seconds mean_delay_ = 0;
};

}  // namespace berth
