#include "runtime/engine/submission.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "record/folder/submitted_text.hpp"
#include "runtime/engine/resume.hpp"

namespace berth::runtime {

std::vector<std::string> add_earlier_submissions(JobTable& jobs, SubmissionReader& reader,
                                                 const record::RunState& past,
                                                 const record::RunFolder& folder) {
    std::vector<std::string> warnings;
    std::vector<std::string> refusals;
    for (const record::SubmissionRow& recorded : past.submissions) {
        const std::string sender =
            recorded.file.empty() ? "the command line" : printable(recorded.file);
        const std::optional<std::filesystem::path> place = record::place_of_text(recorded);
        const std::string copy = (folder.root / place.value_or("")).string();
        const std::optional<record::SubmissionRow> source =
            record::with_text(folder.root, recorded);
        if (!source) {
            refusals.push_back(fmt::format(
                "{}: has gone, and held the jobs that were submitted from {}; copy that file "
                "there, or put an empty one there to go on without them",
                copy, sender));
            continue;
        }
        try {
            if (source->text.empty()) continue;
            const std::string sweeps = record::sweeps_kept_for(folder.root, recorded);
            for (JobSpec& job : reader.read_again(*source, sweeps, jobs)) {
                jobs.add(with_earlier_name(std::move(job), jobs));
            }
            reader.accept();
        } catch (const InputError& error) {
            const std::string fault = fmt::format(
                "what was submitted from {} no longer fits the run ({})", sender, error.what());
            warnings.push_back(fault + ", and is left out; submit again whatever is still wanted");
            // Text that lies in the record itself cannot be mended, and must not bar a resume.
            if (!place) continue;
            refusals.push_back(fmt::format(
                "{}: {}; mend this copy, or empty it to go on without those jobs", copy, fault));
        }
    }
    const auto is_missed = [&](const record::JobHistory& job) {
        return job.row.state != JobState::succeeded && !job.is_replica &&
               !jobs[job.row.job].is_given();
    };
    if (refusals.size() > 1) {
        refusals.front() +=
            fmt::format(". {} more cannot be used either; if you moved the run, copy all of {}",
                        refusals.size() - 1, folder.submitted().string());
    }
    if (!refusals.empty() && std::ranges::any_of(past.jobs, is_missed)) {
        throw InputError(refusals.front());
    }
    return warnings;
}

}  // namespace berth::runtime
