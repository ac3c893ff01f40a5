// Reads a job file, and checks all of it that can be checked without knowing the hardware.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "analysis/pricing/site.hpp"
#include "base/input/text_file.hpp"
#include "launcher/config/job_tally.hpp"
#include "policies/accounting/budget.hpp"
#include "policies/scheduling/job.hpp"
#include "runtime/jobs/job_list.hpp"

namespace berth::launcher {

/// What the jobs of one [[job]] table need.
struct JobEntry {
    std::string name;
    Where where;
    JobRange members;
    JobRequest request;  ///< Without its pool and class, which depend on the hardware.
    std::string job_class;
    Where class_where;
    std::optional<std::string> device;
    std::uint64_t memory_bytes = 0;
    bool is_built_in = false;
    std::optional<int> cores_per_rank;  ///< For which a rank may need more slots than it asks for.
    bool needs_one_node = false;
    std::optional<Time> due;  ///< Its deadline, if that is a date and not a duration.
    std::shared_ptr<const runtime::JobTemplate>
        open_template;  ///< If members are added to it as the run goes.

    [[noreturn]] void reject(std::string_view problem) const;
};

struct JobFile {
    runtime::JobList list;
    std::vector<JobEntry> entries;
    std::vector<JobEntry> patterns;  ///< Of a service's replicas, with no members.
    analysis::Site site;
    std::vector<Allowance> budget;
    JobTally tally;

    /// Each entry is a kind.
    [[nodiscard]] std::vector<std::string> kind_names() const;
};

/// A job file's text, with its name and its folder. Throws InputError, as do the others.
[[nodiscard]] record::SubmissionRow load_job_file(const std::filesystem::path& path);

/// With `earlier`, its jobs follow those and may wait for them, and its [site] is passed over,
/// but for the time zone of its deadlines.
[[nodiscard]] JobFile parse_job_file(const record::SubmissionRow& source,
                                     std::optional<JobFile> earlier = {});

/// With `root`'s [site] and [budget], and one entry that has no members yet.
[[nodiscard]] JobFile open_job_file(const Setting& root, const JobSection& job,
                                    const std::vector<std::string>& parameters,
                                    const std::filesystem::path& base);

/// With `root`'s [site], [budget] and any jobs that it has, and a pattern for each variant.
[[nodiscard]] JobFile service_job_file(const Setting& root, const std::vector<JobSection>& variants,
                                       const std::filesystem::path& base);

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
