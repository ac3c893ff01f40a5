// Reads a study's [space].
#pragma once

#include "policies/tuning/space.hpp"

namespace berth::launcher {

class Setting;

/// Throws InputError.
[[nodiscard]] Space read_space(const Setting& table);

}  // namespace berth::launcher
