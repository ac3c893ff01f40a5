#pragma once

#include <string>

#include "runtime/jobs/placeholders.hpp"

namespace berth::runtime {

/// A script for sh in which each placeholder's value arrives literally.
///
/// The values are assigned to variables at the start, and each placeholder becomes a reference
/// that is quoted to suit where it stands. So even if some corner of the shell's grammar is
/// misread here, the result is a stray quote, and never a value that runs.
[[nodiscard]] std::string shell_script(const Template& command, const PlaceholderValues& value_of);

}  // namespace berth::runtime
