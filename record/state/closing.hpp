// The one rule for what a kill left open. A resumed run appends these rows to its record, and
// readers apply them in memory, so that status, report and resume agree.
#pragma once

#include <vector>

#include "record/state/run_state.hpp"

namespace berth::record {

/// The revisions that close a run whose owner has gone; none if it ended in good order.
///
/// - An attempt that was running is interrupted.
/// - A job whose attempt had ended takes that attempt's outcome. If the attempt failed, the job is
///   interrupted with the failure counted, since only its file says whether it has a retry left.
/// - A trial whose job had ended ends too.
/// - A leg that has no end is interrupted, with StopReason::killed.
///
/// If only some of the rows are appended before another kill, the rest follow from the state then.
[[nodiscard]] std::vector<Row> closing_rows(const RunState& run);

/// Applies those rows, for a reader of a run that has no live owner.
void close_in_memory(RunState& run);

}  // namespace berth::record
