// Reads a service file, and checks all of it that can be checked without knowing the hardware.
#pragma once

#include "launcher/config/job_file.hpp"
#include "record/folder/run_folder.hpp"
#include "runtime/engine/serving/service_spec.hpp"

namespace berth::launcher {

struct ServiceFile {
    JobFile jobs;  ///< Has an open template for each of the service's tables.
    runtime::ServiceSpec service;
};

/// `folder` may hold an earlier leg's token. A batch is left for the caller to read. Throws
/// InputError.
[[nodiscard]] ServiceFile read_service_file(const std::filesystem::path& path,
                                            const record::RunFolder& folder, bool has_batch);

}  // namespace berth::launcher
