#pragma once

#include "analysis/costs/run_summary.hpp"

namespace berth::analysis {

/// Earlier releases recorded secrets as they were. What was masked when it was recorded stays so.
void mask_old_secrets(JobSummary& job);

}  // namespace berth::analysis
