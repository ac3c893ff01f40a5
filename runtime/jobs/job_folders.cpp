#include "runtime/jobs/job_folders.hpp"

#include <unistd.h>

#include <system_error>
#include <utility>

#include "base/overloaded.hpp"
#include "runtime/jobs/folder_placeholders.hpp"
#include "runtime/process/task_files.hpp"

namespace berth::runtime {

void JobFolders::note_new_jobs() {
    for (; kinds_seen_ < jobs_->kinds().size(); ++kinds_seen_) {
        const JobTemplate& job = *jobs_->kinds()[id_at<KindId>(kinds_seen_)].job_template;
        const auto note = [&](const Template& text) {
            for (const std::string& name : text.names) note_placeholder(job, name);
        };
        const Overloaded note_command{note, [&](const std::vector<Template>& words) {
                                          for (const Template& word : words) note(word);
                                      }};
        std::visit(note_command, job.placed_command ? *job.placed_command : job.command);
        std::visit(note_command, job.wrapper);
        note(job.setup);
        note(job.cwd);
        for (const auto& [name, value] : job.env) note(value);
        for (const MemberReference& each : job.member_references) {
            if (each.relation != Relation::folder) continue;
            for (const std::string& name : each.names) kept_.insert(jobs_->find(name));
        }
    }
}

void JobFolders::note_placeholder(const JobTemplate& job, std::string_view name) {
    if (name == hydra_configs_placeholder && !std::exchange(has_hydra_configs_, true)) {
        try {
            write_hydra_configs(folder_);
        } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the job will say so
        }
    }
    if (name.starts_with(link_prefix)) {
        name.remove_prefix(link_prefix.size());
        // A link would be left dangling.
        if (name == "job_dir" && !job.parameters.empty()) kept_.insert(&job);
    }
    if (name.starts_with(dir_prefix)) named_.emplace(name.substr(dir_prefix.size()));
}

void JobFolders::remove_empty(const JobSpec& job) const {
    const std::string own = job.folder();
    rmdir((folder_.logs() / own).c_str());
    if (!is_kept(job)) {
        rmdir(folder_.job_dir(own).c_str());
        return;
    }
    // The job that names the folder may have been submitted after this one's supervisor was told
    // to remove it.
    try {
        make_folder(folder_.job_dir(own));
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): as on a full disk
    }
}

}  // namespace berth::runtime
