#pragma once

#include <set>
#include <string>

#include "record/folder/run_folder.hpp"
#include "runtime/jobs/job_table.hpp"

namespace berth::runtime {

/// The coordinator's part in removing empty folders. A task's supervisor removes the folders that
/// only its task uses. A gang's are removed here, and a job folder that some job names by
/// {dir:NAME} is kept.
class JobFolders {
public:
    /// `jobs` must outlive this. `folder` is absolute.
    JobFolders(record::RunFolder folder, const JobTable& jobs)
        : folder_(std::move(folder)), jobs_(&jobs) {}

    /// Call when jobs have been added to the table. It writes the configs that Hydra apps are
    /// given.
    void note_new_jobs();

    /// Whether an attempt of the job with that many tasks leaves its folders to its supervisor.
    [[nodiscard]] bool are_left_to_supervisor(const JobSpec& job, std::size_t tasks) const {
        return tasks == 1 && !is_kept(job);
    }

    /// For any other attempt, once all its tasks have ended.
    void remove_empty(const JobSpec& job) const;

    /// Whether a job that it comes after may have written in the job's folder.
    [[nodiscard]] bool may_be_prepared(const JobSpec& job) const {
        bool waits = false;
        job.visit_awaited(
            [&](const std::string& /*name*/, Relation /*relation*/) { waits = true; });
        return waits && (is_kept(job) || named_.contains(job.job_template->name));
    }

private:
    void note_placeholder(const JobTemplate& job, std::string_view name);
    [[nodiscard]] bool is_kept(const JobSpec& job) const {
        return named_.contains(job.name) || kept_.contains(job.job_template.get());
    }

    record::RunFolder folder_;
    const JobTable* jobs_;
    std::size_t kinds_seen_ = 0;
    std::set<std::string> named_;
    std::set<const JobTemplate*> kept_;  ///< Each member's folder may be named.
    bool has_hydra_configs_ = false;
};

}  // namespace berth::runtime
