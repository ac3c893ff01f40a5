// The jobs that a resumed run has from its record, and not from its job file.
#pragma once

#include "launcher/config/job_file.hpp"
#include "record/folder/run_folder.hpp"
#include "record/state/run_state.hpp"

namespace berth::launcher {

/// Adds those that were submitted to its earlier legs. Throws InputError if their text has gone,
/// or no longer fits, while they may still be wanted.
void add_earlier_submissions(JobFile& file, const record::RunState& past,
                             const record::RunFolder& folder);

/// An earlier release put secrets in the names of a sweep's members. Those keep their names and
/// folders, or they would be run again.
void keep_earlier_names(runtime::JobList& list, const record::RunState& past);

/// Throws InputError if jobs that were on GPUs would go on with CPUs, and nobody has asked for
/// that.
void require_gpus_again(const JobFile& file, const record::RunState& past, const Cluster& cluster);

/// Whether an earlier release has left an `env` or another secret in the record.
[[nodiscard]] bool holds_secrets(const record::RunState& past);

}  // namespace berth::launcher
