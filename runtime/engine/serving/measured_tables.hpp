#pragma once

#include "runtime/engine/serving/replica_candidates.hpp"

namespace berth::runtime {

/// Writes the tables that `berth size` and `berth simulate` read. Throws if a table cannot be
/// written.
void write_measured_tables(const record::RunFolder& folder, const ReplicaCandidates& candidates,
                           const SizeMix& sizes);

}  // namespace berth::runtime
