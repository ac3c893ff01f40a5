// The placeholders that stand for folders: {job_dir}, {dir:NAME}, and three that only berth writes
// into a command. Their names have a colon, so no job file can spell them.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "record/folder/run_folder.hpp"
#include "runtime/jobs/job_table.hpp"
#include "runtime/process/launch.hpp"

namespace berth::runtime {

/// Before "job_dir" or "dir:NAME", this asks for a path that Hydra's override grammar can parse,
/// which takes no "=" or ",". That is a link, if the folder's own name will not do.
inline constexpr std::string_view link_prefix = "link:";

/// Where the job's relative paths start.
inline constexpr std::string_view base_placeholder = "base:";

/// A folder of configs, in which hydra/output=berth makes the job's folder Hydra's default.
inline constexpr std::string_view hydra_configs_placeholder = "hydra_configs:";
inline constexpr std::string_view hydra_output_choice = "hydra/output=berth";

/// Makes that folder. Throws std::system_error.
void write_hydra_configs(const record::RunFolder& run);

/// Fills them in for one job, and keeps what must exist before the job starts.
class FolderPlaceholders {
public:
    /// The arguments must outlive this. `own_folder` is the job's own part of a path.
    FolderPlaceholders(const JobTable& jobs, const JobSpec& job, const std::string& own_folder,
                       const record::RunFolder& run)
        : jobs_(&jobs), job_(&job), own_folder_(&own_folder), run_(&run) {}

    /// Nothing if `name` is another kind of placeholder.
    [[nodiscard]] std::optional<std::string> value_of(std::string_view name);

    [[nodiscard]] std::vector<std::string> other_job_dirs() const {
        return {other_job_dirs_.begin(), other_job_dirs_.end()};
    }
    [[nodiscard]] const std::vector<FolderLink>& links() const { return links_; }

private:
    [[nodiscard]] std::string link_to(const std::string& folder);

    const JobTable* jobs_;
    const JobSpec* job_;
    const std::string* own_folder_;
    const record::RunFolder* run_;
    std::set<std::string> other_job_dirs_;
    std::vector<FolderLink> links_;
};

}  // namespace berth::runtime
