#pragma once

#include "launcher/serve/replica_candidates.hpp"

namespace berth::launcher {

/// What `berth size` and `berth simulate` read. A table that cannot be written gets a warning.
void write_measured_tables(const record::RunFolder& folder, const ReplicaCandidates& candidates,
                           const SizeMix& sizes);

}  // namespace berth::launcher
