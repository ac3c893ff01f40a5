// Job files that are submitted to a run, in this leg or an earlier one.
#pragma once

#include <sys/types.h>

#include "runtime/engine/controller.hpp"

namespace berth::runtime {

/// For a leg that is to go on with an empty queue.
struct KeepOpen {
    std::size_t spare_cores = 1;  ///< On each node with GPUs, for the CPU jobs that may come.
    bool appends = false;         ///< The jobs that were submitted to earlier legs are left out.
};

struct Submission {
    std::vector<JobSpec> jobs;

    /// What the run's folder must withhold, to be no more readable than the files that were read.
    mode_t withheld = 0;

    /// The points of the sweeps that were read from other files, which may be gone by the next leg.
    std::string expanded_sweeps;
};

/// The engine reads no TOML, so it is given a reader.
class SubmissionReader {
public:
    virtual ~SubmissionReader() = default;

    /// The file's jobs may come after those in `jobs`, and may not take their names. Throws
    /// InputError.
    [[nodiscard]] virtual Submission read(const record::SubmissionRow& source,
                                          const JobTable& jobs) = 0;

    /// Gives that name to the job whose table ends the text.
    [[nodiscard]] virtual record::SubmissionRow named(record::SubmissionRow source,
                                                      const std::string& name) const = 0;

    /// Reads an earlier leg's submission, with the sweeps that `read` expanded then.
    [[nodiscard]] virtual std::vector<JobSpec> read_again(const record::SubmissionRow& source,
                                                          const std::string& expanded_sweeps,
                                                          const JobTable& jobs) = 0;

    /// The jobs that were last read have been taken, and count towards the run's limits.
    virtual void accept() = 0;
};

/// Adds the jobs that were submitted to the run's earlier legs. Returns warnings. Throws InputError
/// if a file's copy has gone, or no longer fits, while its jobs may still be wanted.
[[nodiscard]] std::vector<std::string> add_earlier_submissions(JobTable& jobs,
                                                               SubmissionReader& reader,
                                                               const record::RunState& past,
                                                               const record::RunFolder& folder);

}  // namespace berth::runtime
