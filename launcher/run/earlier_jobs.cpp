#include "launcher/run/earlier_jobs.hpp"

#include <algorithm>
#include <unordered_set>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "launcher/terminal/console.hpp"
#include "record/folder/submitted_text.hpp"
#include "record/secrets/secrets.hpp"
#include "runtime/devices/visible_gpus.hpp"
#include "runtime/jobs/job_secrets.hpp"

namespace berth::launcher {

void add_earlier_submissions(JobFile& file, const record::RunState& past,
                             const record::RunFolder& folder) {
    std::vector<std::string> warnings;
    std::string refusal;
    for (const record::SubmissionRow& recorded : past.submissions) {
        const std::string sender = printable(recorded.file);
        const std::optional<std::filesystem::path> place = record::place_of_text(recorded);
        const std::string copy = (folder.root / place.value_or("")).string();
        const std::optional<record::SubmissionRow> source =
            record::with_text(folder.root, recorded);
        if (!source) {
            refusal = fmt::format(
                "{}: has gone, and held the jobs that were submitted from {}; copy that file "
                "there, or put an empty one there to go on without them",
                copy, sender);
            continue;
        }
        try {
            if (!source->text.empty()) file = parse_job_file(*source, file);
        } catch (const InputError& error) {
            const std::string fault = fmt::format(
                "what was submitted from {} no longer fits the run ({})", sender, error.what());
            warnings.push_back(fault + ", and is left out; submit again whatever is still wanted");
            // Text that lies in the record itself cannot be mended, and must not bar a resume.
            if (!place) continue;
            refusal = fmt::format("{}: {}; mend this copy, or empty it to go on without those jobs",
                                  copy, fault);
        }
    }
    const auto is_missed = [&](const record::JobHistory& job) {
        return job.row.state != JobState::succeeded && !job.is_replica &&
               !file.list.by_name.contains(job.row.name);
    };
    if (!refusal.empty() && std::ranges::any_of(past.jobs, is_missed)) throw InputError(refusal);
    std::ranges::for_each(warnings, print_warning);
}

void keep_earlier_names(runtime::JobList& list, const record::RunState& past) {
    std::unordered_set<std::string_view> unclaimed;
    for (const record::JobHistory& job : past.jobs) {
        if (!list.by_name.contains(job.row.name)) unclaimed.insert(job.row.name);
    }
    if (unclaimed.empty()) return;
    for (const JobId id : list.jobs.ids()) {
        runtime::JobSpec& job = list.jobs[id];
        if (job.values.empty() || job.is_numbered) continue;
        if (std::string name = runtime::unmasked_name(job); unclaimed.contains(name)) {
            list.by_name.erase(job.name);
            job.name = std::move(name);
            list.by_name[job.name] = JobRange::only(id);
        }
    }
}

void require_gpus_again(const JobFile& file, const record::RunState& past, const Cluster& cluster) {
    if (past.slots.empty() || cluster.has_gpus() ||
        current_environment().contains(runtime::cuda_devices)) {
        return;
    }
    const LegId last = std::prev(past.slots.end())->leg;
    const auto had_a_gpu = [&](const record::SlotRow& slot) {
        return slot.leg == last && slot.is_gpu();
    };
    if (std::ranges::none_of(past.slots, had_a_gpu)) return;
    std::unordered_set<std::string_view> left;
    for (const record::JobHistory& job : past.jobs) {
        if (job.row.state == JobState::queued || job.row.state == JobState::interrupted) {
            left.insert(job.row.name);
        }
    }
    for (const JobEntry& entry : file.entries) {
        for (const JobId member : entry.members) {
            if (entry.device || !left.contains(file.list.jobs[member].name)) continue;
            entry.reject(
                fmt::format("would go on with CPUs, although the run's last leg had GPUs; resume "
                            "it where there "
                            "are some, or set {}=-1 if that is meant",
                            runtime::cuda_devices));
        }
    }
}

bool holds_secrets(const record::RunState& past) {
    const auto may_hold_one = [](const record::SubmissionRow& row) {
        return !record::place_of_text(row) &&
               (row.text.find("env") != std::string::npos || !record::secrets_in(row.text).empty());
    };
    return std::ranges::any_of(past.submissions, may_hold_one) ||
           std::ranges::any_of(past.jobs, [](const record::JobHistory& job) {
               return record::masked(job.row.command) != job.row.command;
           });
}

}  // namespace berth::launcher
