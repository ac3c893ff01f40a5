// Reads a job file, and checks all of it that can be checked without knowing the hardware.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "analysis/pricing/site.hpp"
#include "base/input/text_file.hpp"
#include "launcher/config/expanded_sweeps.hpp"
#include "launcher/config/job_tally.hpp"
#include "policies/accounting/budget.hpp"
#include "policies/scheduling/job.hpp"
#include "runtime/jobs/job_table.hpp"

namespace berth::launcher {

struct JobFile {
    std::vector<runtime::JobSpec> jobs;
    std::vector<runtime::SharedTemplate>
        open_templates;  ///< A study's trial, or a service's replicas.
    analysis::Site site;
    std::vector<Allowance> budget;
    JobTally tally;  ///< For a file that is added to a run, this counts the run's jobs too.
    ExpandedSweeps csv_sweeps;  ///< Kept only for a file that is added to a run.
};

/// What a file that is added to a run must fit in with.
struct EarlierJobs {
    /// Null at the file's sender, which takes any job that the file lacks to be the run's.
    const runtime::JobTable* jobs = nullptr;
    JobTally tally;
    std::optional<TimeZone> zone;
};

/// A job file's text, with its name and its folder. Throws InputError, as do the others.
[[nodiscard]] record::SubmissionRow load_job_file(const std::filesystem::path& path);

/// The file's jobs may wait for the earlier ones. Its [site] is passed over, but for the time zone
/// of its deadlines. A sweep that is among `recorded` is not read again.
[[nodiscard]] JobFile parse_added_job_file(const record::SubmissionRow& source,
                                           const EarlierJobs& earlier,
                                           ExpandedSweeps recorded = {});

/// A study's file: `root`'s [site] and [budget], and one open template.
[[nodiscard]] JobFile open_job_file(const Setting& root, const JobSection& job,
                                    const std::vector<std::string>& parameters,
                                    const std::filesystem::path& base);

/// A service's file: `root`'s [site], [budget] and jobs, and an open template for each variant.
/// The jobs that use the service get `secrets` as variables.
[[nodiscard]] JobFile service_job_file(const Setting& root, const std::vector<JobSection>& variants,
                                       const std::filesystem::path& base,
                                       std::map<std::string, std::string> secrets);

/// A job that was given on the command line.
struct OneCommand {
    std::string name;
    std::vector<std::string> argv;
    std::string keys;  ///< Any others, as lines of TOML.
};

[[nodiscard]] JobFile job_file_for(const OneCommand& command);

/// `time_zone` is the option's, which wins over the file's.
[[nodiscard]] JobFile read_job_file(const std::filesystem::path& path,
                                    const std::optional<std::string>& time_zone = {});

}  // namespace berth::launcher
