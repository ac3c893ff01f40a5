#pragma once

#include <string>

#include "analysis/status/run_status.hpp"
#include "record/folder/run_folder.hpp"

namespace berth::analysis {

/// Whether another allocation would take the run further, for a batch script: "yes: " or "no: ",
/// and why. A leg that `was_preempted` need not have got anywhere, as it was not given the time.
[[nodiscard]] std::string advice_on_requeueing(const RunStatus& status,
                                               const record::RunFolder& folder,
                                               std::size_t most_legs, bool was_preempted);

}  // namespace berth::analysis
