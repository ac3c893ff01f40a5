// The kinds of advice, one source file each. docs/advice.md describes them.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "analysis/advice/what_if.hpp"

namespace berth::analysis {

/// Gives the best change of its kind, if that is worth making. It leaves `kind` and `run` empty,
/// and `outcome` too if the saving is a replay's.
using Advise = std::optional<Advice>(WhatIf& what_if);

[[nodiscard]] std::optional<Advice> advise_sharing(WhatIf& what_if);
[[nodiscard]] std::optional<Advice> advise_cpu_step(WhatIf& what_if);
[[nodiscard]] std::optional<Advice> advise_slow_slot(WhatIf& what_if);
[[nodiscard]] std::optional<Advice> advise_fewer_slots(WhatIf& what_if);
[[nodiscard]] std::optional<Advice> advise_cleaner_hour(WhatIf& what_if);
[[nodiscard]] std::optional<Advice> advise_time_limit(WhatIf& what_if);

struct Adviser {
    std::string_view kind;
    Advise* advise;
};

inline constexpr std::array advisers{
    Adviser{"share", advise_sharing},
    Adviser{"cpu_step", advise_cpu_step},
    Adviser{"slow_slot", advise_slow_slot},
    Adviser{"fewer_slots", advise_fewer_slots},
    Adviser{"cleaner_hour", advise_cleaner_hour},
    Adviser{"time_limit", advise_time_limit},
};

}  // namespace berth::analysis
