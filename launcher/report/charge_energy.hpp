#pragma once

#include "launcher/report/run_summary.hpp"

namespace berth {

/// Fills in the meters, and shares their readings among the jobs by what each one held.
void charge_energy(const RecordReader& record, RunSummary& summary);

}  // namespace berth
