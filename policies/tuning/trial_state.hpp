#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace berth {

enum class TrialState : std::uint8_t {
    running,
    paused,
    finished,
    stopped,  ///< For good, though nothing was wrong with it.
    failed,   ///< By its configuration's fault.
    silent,   ///< It ran to its end, and gave no loss.
};
constexpr auto names_of(TrialState /*tag*/) {
    return std::to_array<std::string_view>(
        {"running", "paused", "finished", "stopped", "failed", "silent"});
}

}  // namespace berth
