#pragma once

#include <string>

#include "policies/core/time.hpp"
#include "record/folder/run_folder.hpp"

namespace berth::launcher {

/// A line on how the attached job of that name ended, and what the run used. Throws if the record
/// cannot be read.
[[nodiscard]] std::string how_it_ended(const record::RunFolder& folder, const std::string& job,
                                       Time leg_start);

}  // namespace berth::launcher
