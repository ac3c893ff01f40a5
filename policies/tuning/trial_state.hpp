#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace berth {

enum class TrialState : std::uint8_t {
    running,
    paused,
    finished,
    stopped,    ///< Nothing was wrong with it, but it would have to begin again.
    failed,     ///< By its configuration's fault.
    silent,     ///< It ran to its end, and gave no loss.
    cancelled,  ///< By the user.
};
constexpr auto names_of(TrialState /*tag*/) {
    return std::to_array<std::string_view>(
        {"running", "paused", "finished", "stopped", "failed", "silent", "cancelled"});
}

}  // namespace berth
