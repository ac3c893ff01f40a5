#pragma once

#include "record/state/run_state.hpp"
#include "record/storage/record_reader.hpp"

namespace berth::record {

/// A long queue's parameters and reasons for placements take much memory, and a short report shows
/// none. Dropping them keeps one parameter of each name, and all of a study's or an old record's.
enum class Particulars : std::uint8_t { kept, dropped };

/// Folds a record's events, and closes what a kill left unless the run is live. The state may lack
/// steps, metrics and CPU use; RunWatch gives those. Throws InputError for a record whose tables
/// contradict each other.
[[nodiscard]] RunState read_state(const RecordReader& record,
                                  RunState::Detail detail = RunState::Detail::latest,
                                  Particulars particulars = Particulars::kept);

}  // namespace berth::record
