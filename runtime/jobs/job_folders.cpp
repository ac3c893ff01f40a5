#include "runtime/jobs/job_folders.hpp"

#include <unistd.h>

#include <system_error>

#include "base/overloaded.hpp"
#include "runtime/process/task_files.hpp"

namespace berth::runtime {

void JobFolders::note_new_jobs() {
    const auto note = [this](const Template& text) {
        for (const std::string& name : text.names) {
            if (name.starts_with(dir_prefix)) named_.insert(name.substr(dir_prefix.size()));
        }
    };
    const Overloaded note_command{note, [&](const std::vector<Template>& words) {
                                      for (const Template& word : words) note(word);
                                  }};
    for (; kinds_seen_ < jobs_->kinds().size(); ++kinds_seen_) {
        const JobTemplate& job = *jobs_->kinds()[id_at<KindId>(kinds_seen_)].job_template;
        std::visit(note_command, job.command);
        std::visit(note_command, job.wrapper);
        note(job.setup);
        note(job.cwd);
        for (const auto& [name, value] : job.env) note(value);
    }
}

void JobFolders::remove_empty(const JobSpec& job) const {
    const std::string own = job.folder();
    rmdir((folder_.logs() / own).c_str());
    if (!named_.contains(job.name)) {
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
