#pragma once

#include "analysis/report/report.hpp"
#include "launcher/run/leg.hpp"

namespace berth::launcher {

/// The coordinator's part in a run: checks the jobs against the hardware, claims or resumes the
/// folder, and runs one leg. The client may be null. Throws InputError before anything is written.
[[nodiscard]] ExitStatus lead(const RunOptions& options, JobFile jobs, runtime::WorkerPool& workers,
                              Client* client);

/// Prints the finished leg's report in `as_json`'s form or as text, and how to go on if it can.
void show_report(const RunOptions& options, ExitStatus status,
                 std::string (*as_json)(const analysis::Report&));

}  // namespace berth::launcher
