// Fits a job's folders to Hydra. Its overrides cannot hold the "=" and "," of a member's folder,
// and it names its own folder by the second, which jobs that start together would share.
#pragma once

#include "launcher/config/hydra_apps.hpp"
#include "runtime/jobs/job_spec.hpp"

namespace berth::launcher {

/// Amends the template's `placed_command`, so that an override can name a job's folder.
void spell_folders_for_hydra(runtime::JobTemplate& job, HydraApps& apps);

/// Amends it so that the job's folder is the default run dir of each Hydra app that it calls.
void give_hydra_the_job_folder(runtime::JobTemplate& job, HydraApps& apps);

}  // namespace berth::launcher
