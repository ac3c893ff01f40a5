#pragma once

#include "record/folder/run_folder.hpp"
#include "runtime/workers/workers.hpp"

namespace berth::runtime {

/// Throws InputError unless every worker reads back a nonce that is written in the folder. One that
/// does not would leave its jobs' results on a disk of its own. No new folder is left behind.
void require_shared(const record::RunFolder& folder, Workers& workers);

}  // namespace berth::runtime
