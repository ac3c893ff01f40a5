// What a killed leg may have left running, which must be gone before its jobs start again.
#pragma once

#include <functional>

#include "runtime/engine/run_event.hpp"
#include "runtime/workers/allocation.hpp"

namespace berth::runtime {

/// Waits for the ranks that are still using their grace, as they may be saving what this leg is to
/// start from, and then ends every process of the earlier legs. The folder must be absolute.
void end_earlier_legs(Allocation& allocation, const record::RunState& past,
                      const record::RunFolder& folder, const std::function<void(Notice)>& notify);

}  // namespace berth::runtime
