#include "runtime/engine/folder_privacy.hpp"

#include <algorithm>
#include <unordered_set>

#include "base/environment.hpp"
#include "record/folder/folder_access.hpp"
#include "record/folder/submitted_text.hpp"
#include "record/secrets/secrets.hpp"
#include "runtime/jobs/job_secrets.hpp"
#include "runtime/jobs/scrub.hpp"

namespace berth::runtime {
namespace {

bool inherits_a_secret() {
    return std::ranges::any_of(scrubbed(current_environment()), [](const auto& variable) {
        return record::is_secret(variable.first, variable.second);
    });
}

/// Whether an earlier release has left an `env` or another secret in the record.
bool holds_secrets(const record::RunState& past) {
    const auto may_hold_one = [](const record::SubmissionRow& row) {
        return !record::place_of_text(row) &&
               (row.text.find("env") != std::string::npos || !record::secrets_in(row.text).empty());
    };
    return std::ranges::any_of(past.submissions, may_hold_one) ||
           std::ranges::any_of(past.jobs, [](const record::JobHistory& job) {
               return job.row.fingerprint.empty() &&
                      record::masked(job.row.command) != job.row.command;
           });
}

}  // namespace

FolderPrivacy::FolderPrivacy(record::RunFolder folder, mode_t withheld,
                             const std::vector<JobSpec>& jobs,
                             const std::vector<SharedTemplate>& open_templates)
    : folder_(std::move(folder)),
      withheld_(withheld | record::withheld_so_far(folder_)),
      has_secrets_(inherits_a_secret()) {
    const JobTemplate* checked = nullptr;
    for (const JobSpec& job : jobs) {
        if (std::exchange(checked, job.job_template.get()) != job.job_template.get()) {
            has_secrets_ |= has_secrets(job);
        }
    }
    for (const SharedTemplate& open : open_templates) {
        has_secrets_ |= has_secrets({open->name, open});
    }
    secure();
}

void FolderPrivacy::secure_earlier_legs(const record::RunState& past, const JobTable& jobs) {
    if (holds_secrets(past)) {
        withheld_ |= record::access_by_others;
        secure();
    }
    std::unordered_set<std::string_view> over;
    for (const record::JobHistory& job : past.jobs) {
        if (job.row.state == JobState::succeeded && !jobs[job.row.job].is_unfinished()) {
            over.insert(job.row.folder);
        }
    }
    record::secure_job_folders(folder_,
                               [&](const std::string& name) { return over.contains(name); });
}

void FolderPrivacy::secure() const {
    record::require_own(folder_);
    record::withhold(folder_, withheld_);
    if (has_secrets_) record::withhold_jobs_output(folder_, record::access_by_others);
    record::require_own(folder_);  // now that nobody can add to it
}

}  // namespace berth::runtime
