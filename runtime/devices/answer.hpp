#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace berth::runtime {

/// What a device says when it is asked for a figure. With neither a figure nor a failure, it has
/// no such thing, and asking again will not help.
struct Answer {
    std::optional<std::int64_t> value;
    std::string failure;
    bool is_lost = false;  ///< The device has gone, or needs a reset.
    bool is_hung = false;  ///< Its driver has not come back from the question.

    [[nodiscard]] bool is_unsupported() const { return !value && failure.empty(); }
};

}  // namespace berth::runtime
