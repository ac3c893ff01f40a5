#pragma once

#include <string>

#include "record/folder/run_folder.hpp"

namespace berth::launcher {

/// A line on how the attached job of that name ended, and what the run used. Throws if the record
/// cannot be read.
[[nodiscard]] std::string how_it_ended(const record::RunFolder& folder, const std::string& job);

}  // namespace berth::launcher
