#pragma once

#include "record/state/run_state.hpp"
#include "record/storage/record_reader.hpp"

namespace berth::record {

/// Folds a record's events, and closes what a kill left unless the run is live. The state may lack
/// steps, metrics and CPU use; RunWatch gives those. Throws InputError for a record whose tables
/// contradict each other.
[[nodiscard]] RunState read_state(const RecordReader& record,
                                  RunState::Detail detail = RunState::Detail::latest);

}  // namespace berth::record
