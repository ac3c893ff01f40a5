#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace berth {

enum class TrialState : std::uint8_t {
    running,
    paused,
    finished,
    stopped,    ///< The trial was sound, but would have to begin again.
    failed,     ///< The trial's configuration was at fault.
    silent,     ///< The trial ran to its end, and gave no loss.
    cancelled,  ///< The user cancelled the trial.
};
constexpr auto names_of(TrialState /*tag*/) {
    return std::to_array<std::string_view>(
        {"running", "paused", "finished", "stopped", "failed", "silent", "cancelled"});
}

/// Which of a trial's values is its result.
enum class TrialResult : std::uint8_t { last, best };
constexpr auto names_of(TrialResult /*tag*/) {
    return std::to_array<std::string_view>({"last", "best"});
}

}  // namespace berth
