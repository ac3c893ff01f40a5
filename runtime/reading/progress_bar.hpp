// One drawing of a progress bar: tqdm's, as the Trainer and Lightning use it too, or Keras's.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "policies/core/time.hpp"

namespace berth::runtime {

struct ProgressBar {
    std::string_view label;
    std::int64_t count = 0;
    std::optional<std::int64_t> total;
    std::optional<Seconds> step_seconds;
    std::string_view postfix;  ///< Values that tqdm shows until they are replaced.
    std::string_view
        printed;  ///< Text that follows the bar, and counts as if on a line of its own.

    /// Whether it is for loading, saving or evaluating, and not for the script's main work.
    bool is_aside = false;
};

[[nodiscard]] std::optional<ProgressBar> progress_bar_in(std::string_view line);

}  // namespace berth::runtime
