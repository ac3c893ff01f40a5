// Reads a job file that is submitted to a run: first at its sender, and then in the run.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <vector>

#include "base/input/text_file.hpp"
#include "launcher/config/job_file.hpp"
#include "record/rows/rows.hpp"
#include "runtime/engine/submission.hpp"

namespace berth::launcher {

/// A CSV file that a sweep names.
struct SweepTable {
    std::filesystem::path path;
    Where where;
};

/// Throws InputError, as do the others.
[[nodiscard]] std::vector<SweepTable> sweep_tables_of(const record::SubmissionRow& source);

/// What a run's folder must withhold, to be no more readable than the file and its tables.
[[nodiscard]] mode_t withheld_by_submission(const record::SubmissionRow& source,
                                            const std::vector<SweepTable>& tables,
                                            const std::filesystem::path& folder);

/// A run that read a table from a pipe or a device would wait there, with all its jobs.
void require_plain_files(const std::vector<SweepTable>& tables);

/// Reads it as the run will, and takes any job that it refers to but lacks to be the run's.
/// Returns its tables.
[[nodiscard]] std::vector<SweepTable> check_submission(const record::SubmissionRow& source);

/// A job file for that command, to be run in this folder. Its job has no name yet.
[[nodiscard]] record::SubmissionRow unnamed_submission_of(const OneCommand& command);
[[nodiscard]] record::SubmissionRow with_name(record::SubmissionRow source,
                                              const std::string& name);

/// Reads the job files that are submitted to the run in `folder`, which began with `first`.
class JobFileSubmissions final : public runtime::SubmissionReader {
public:
    JobFileSubmissions(const JobFile& first, std::filesystem::path folder);

    [[nodiscard]] runtime::Submission read(const record::SubmissionRow& source,
                                           const runtime::JobTable& jobs) override;
    [[nodiscard]] record::SubmissionRow named(record::SubmissionRow source,
                                              const std::string& name) const override {
        return with_name(std::move(source), name);
    }
    [[nodiscard]] std::vector<runtime::JobSpec> read_again(const record::SubmissionRow& source,
                                                           const std::string& expanded_sweeps,
                                                           const runtime::JobTable& jobs) override;
    void accept() override { tally_ = tally_if_accepted_; }

private:
    [[nodiscard]] JobFile parse(const record::SubmissionRow& source, ExpandedSweeps recorded,
                                const runtime::JobTable& jobs);

    std::filesystem::path folder_;
    std::optional<TimeZone> zone_;
    JobTally tally_;
    JobTally tally_if_accepted_;
};

}  // namespace berth::launcher
