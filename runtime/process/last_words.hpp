// What the ends of a failed task's logs say.
#pragma once

#include <string_view>

#include "runtime/process/launch.hpp"

namespace berth::runtime {

/// Fills in the exit's `last_errors`, `log_ending` and `was_out_of_memory`.
void read_last_words(const Launch& launch, ProcessExit& exit);

/// Whether a line of the output says that memory ran out, the host's or a GPU's.
[[nodiscard]] bool tells_of_no_memory(std::string_view output);

}  // namespace berth::runtime
