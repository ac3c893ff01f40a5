#pragma once

#include <sys/types.h>

#include "record/folder/run_folder.hpp"
#include "runtime/jobs/job_table.hpp"

namespace berth::runtime {

/// Keeps a run's folder the owner's own, and as private as the files and secrets that it was given.
/// Whatever finds fault with the folder throws InputError.
class FolderPrivacy {
public:
    /// `withheld` is for the sake of the leg's input files. A sweep's first member stands for the
    /// rest.
    FolderPrivacy(record::RunFolder folder, mode_t withheld, const std::vector<JobSpec>& jobs,
                  const std::vector<SharedTemplate>& open_templates);

    /// For a resumed run, whose record may hold secrets and whose jobs' folders others may have
    /// touched.
    void secure_earlier_legs(const record::RunState& past, const JobTable& jobs);

    /// Closes the folder, if it exists, as far as is called for.
    void secure() const;

private:
    record::RunFolder folder_;
    mode_t withheld_;
    bool has_secrets_;  ///< Jobs may print them.
};

}  // namespace berth::runtime
