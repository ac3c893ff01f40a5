// Reads a study's [space].
#pragma once

#include "policies/tuning/space.hpp"

namespace berth::launcher {

class Setting;

/// Its entries, under their dotted names. Throws InputError, as does the next.
[[nodiscard]] std::vector<Setting> parameters_of_space(const Setting& table);

[[nodiscard]] Space read_space(const Setting& table);

}  // namespace berth::launcher
