#include "runtime/engine/control_requests.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "record/folder/folder_access.hpp"
#include "record/folder/submitted_text.hpp"
#include "runtime/jobs/job_secrets.hpp"

namespace berth::runtime {
namespace {

std::vector<JobRange> jobs_named(const JobTable& jobs, const std::string& name) {
    if (jobs.find(name) != nullptr) return jobs.named(name);
    constexpr std::size_t longest_quoted = 300;
    if (name.size() > longest_quoted) {
        throw InputError(
            fmt::format("no job is named {}...", in_quotes(name.substr(0, longest_quoted))));
    }
    const std::vector<std::string> names = jobs.kind_names();
    throw InputError(fmt::format("no job is named {}; {}", in_quotes(name),
                                 suggest(name, Words(names.begin(), names.end()))));
}

/// The dispatcher cannot take back a part of a submission, so the memory that it will need is asked
/// for while the whole can still be refused. Throws std::bad_alloc.
void require_memory_for(std::size_t jobs) {
    constexpr std::size_t bytes_a_job = 2048;
    const std::size_t bytes = jobs * bytes_a_job;
    void* const trial =
        mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (trial == MAP_FAILED) throw std::bad_alloc();
    munmap(trial, bytes);
}

}  // namespace

Commands ControlRequests::step(Time now, std::span<const RunEvent> events) {
    if (const auto reply = std::exchange(reply_, std::nullopt)) spool_.answer(*reply);
    for (const RunEvent& event : events) {
        if (std::holds_alternative<LegEnded>(event)) return {};
        is_stopping_ |= std::holds_alternative<Stopping>(event);
    }
    const std::optional<Request> request = spool_.take();
    if (!request) return {};
    Commands commands;
    // No command has been given before the last that can fail, so no fault may end the run.
    try {
        reply_ = std::visit([&](const auto& what) { return answer(what, commands); }, *request);
    } catch (const std::bad_alloc&) {
        reply_ = {false, "the run has no memory for these jobs; submit fewer at a time"};
    } catch (const std::exception& error) {
        reply_ = {false, error.what()};
    }
    commands.emplace_back(StepAgain{now});
    return commands;
}

Reply ControlRequests::answer(const record::SubmissionRow& source, Commands& commands) {
    if (reader_ == nullptr) {
        throw InputError("a study takes no other jobs; start them with berth run");
    }
    if (is_stopping_) {
        throw InputError("the run is stopping; add the jobs to its job file, and use --resume");
    }
    if (!spool_.run_folder().is_in_place()) {
        throw InputError("the run's folder has been moved; move it back");
    }
    Submission submission = reader_->read(source, *jobs_);
    check(submission);
    Reply reply{true, fmt::format("queued {}", counted(submission.jobs.size(), "job"))};
    for (const JobSpec& job : submission.jobs) reply.jobs.push_back(job.name);
    record::SubmissionRow recorded =
        record::keep_text_apart(spool_.run_folder(), source, submission.expanded_sweeps);
    reader_->accept();
    commands.emplace_back(std::move(recorded));
    commands.emplace_back(Submit{std::move(submission.jobs)});
    return reply;
}

void ControlRequests::check(const Submission& submission) {
    bool any_has_secrets = false;
    const JobTemplate* checked = nullptr;
    // A sweep's first member stands for the rest.
    for (const JobSpec& job : submission.jobs) {
        if (std::exchange(checked, job.job_template.get()) == job.job_template.get()) continue;
        std::ignore = fitter_->fit(*checked);
        any_has_secrets |= has_secrets(job);
    }
    require_memory_for(submission.jobs.size());
    // Only for this file's sake, since the owner may have shared the run by now.
    record::withhold(folder_, submission.withheld);
    if (any_has_secrets) record::withhold_jobs_output(folder_, record::access_by_others);
}

Reply ControlRequests::answer(const DrainRequest& /*request*/, Commands& commands) {
    commands.emplace_back(Stop{record::StopReason::drain, "it was asked to drain"});
    return {true, "the run is stopping; --resume will go on with it"};
}

Reply ControlRequests::answer(const CancelRequest& request, Commands& commands) const {
    std::vector<JobRange> ranges;
    const auto is_the_study = [this](const std::string& name) {
        return reader_ == nullptr && name == jobs_->kind_names().front();
    };
    bool cancels_all = request.names.empty();
    for (std::set<std::string_view> seen; const std::string& name : request.names) {
        if (is_the_study(name)) {
            cancels_all = true;
        } else if (seen.insert(name).second) {
            std::ranges::copy(jobs_named(*jobs_, name), std::back_inserter(ranges));
        }
    }
    if (cancels_all) {
        ranges = {jobs_->ids()};
        commands.emplace_back(AllCancelled{});
    }

    Reply reply{true};
    Cancel cancel;
    std::set<JobId> asked;
    for (const JobRange range : ranges) {
        for (const JobId id : range) {
            const Job& job = (*jobs_)[id];
            if (!job.is_given() || !asked.insert(id).second || !job.is_unfinished()) continue;
            cancel.jobs.push_back(id);
            reply.jobs.push_back(job.spec.name);
        }
    }
    commands.emplace_back(std::move(cancel));
    const std::size_t ended = asked.size() - reply.jobs.size();
    reply.text = fmt::format("cancelled {}{}", counted(reply.jobs.size(), "job"),
                             ended > 0 ? fmt::format("; {} had ended already", ended) : "");
    return reply;
}

}  // namespace berth::runtime
