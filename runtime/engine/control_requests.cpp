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
#include "runtime/engine/retry.hpp"
#include "runtime/jobs/job_secrets.hpp"

namespace berth::runtime {
namespace {

/// A leg that is kept open is kept so for this long at a time.
constexpr Seconds open_period = 1;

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

ControlRequests::ControlRequests(const Parts& parts, const std::optional<KeepOpen>& keep_open)
    : parts_(parts),
      spool_(parts.folder),
      is_kept_open_(keep_open.has_value()),
      appends_(keep_open && keep_open->appends) {
    parts_.workers.wake_for(spool_.to_poll());
}

ControlRequests::~ControlRequests() {
    parts_.workers.wake_for({-1, 0, 0});
}

Commands ControlRequests::step(Time now, std::span<const RunEvent> events) {
    if (const auto reply = std::exchange(reply_, std::nullopt)) spool_.answer(*reply);
    for (const RunEvent& event : events) {
        if (std::holds_alternative<LegEnded>(event)) return {};
        is_stopping_ |= std::holds_alternative<Stopping>(event);
    }
    // Only after the first decision does the table have as skipped the jobs that a retry brings
    // back.
    Commands commands = std::exchange(has_stepped_, true) ? take_request(now) : Commands{};
    if (is_kept_open_ && !is_stopping_ && now < parts_.ends_at) {
        commands.emplace_back(StepAgain{now + open_period});
    }
    return commands;
}

Commands ControlRequests::take_request(Time now) {
    if (freezing_ && !is_ready(freezing_->snapshots)) return {StepAgain{now + search_poll_period}};
    std::optional<Freezing> frozen = std::exchange(freezing_, std::nullopt);
    const std::optional<Request> request = frozen ? std::nullopt : spool_.take();
    if (!request && !frozen) return {};
    Commands commands;
    // No command has been given before the last that can fail, so no fault may end the run.
    try {
        if (frozen) reply_ = queue(std::move(*frozen), commands);
        if (request) {
            reply_ = std::visit([&](const auto& what) { return answer(what, commands); }, *request);
        }
        if (freezing_) reply_.reset();
    } catch (const std::bad_alloc&) {
        reply_ = {false, "the run has no memory for these jobs; submit fewer at a time"};
    } catch (const std::exception& error) {
        reply_ = {false, error.what()};
    }
    commands.emplace_back(StepAgain{now});
    return commands;
}

void ControlRequests::require_room_for_jobs() const {
    if (parts_.reader == nullptr) {
        throw InputError("a study takes no other jobs; start them with berth run");
    }
    if (is_stopping_) {
        throw InputError("the run is stopping; add the jobs to its job file, and use --resume");
    }
    if (!spool_.run_folder().is_in_place()) {
        throw InputError("the run's folder has been moved; move it back");
    }
}

Reply ControlRequests::answer(const UnnamedSubmission& request, Commands& commands) {
    require_room_for_jobs();
    std::size_t& copy = copies_named_[request.stem];
    const auto name = [&] {
        return copy == 0 ? request.stem : fmt::format("{}-{}", request.stem, copy + 1);
    };
    while (parts_.jobs.has_had(name()) || parts_.jobs.find(name()) != nullptr) ++copy;
    return answer(parts_.reader->named(request.source, name()), commands);
}

Reply ControlRequests::answer(const record::SubmissionRow& source, Commands& commands) {
    require_room_for_jobs();
    Submission submission = parts_.reader->read(source, parts_.jobs);
    check(submission);
    std::vector<SharedTemplate> wanting;
    for (const JobSpec& job : submission.jobs) {
        if (job.job_template->snapshot && (wanting.empty() || wanting.back() != job.job_template)) {
            wanting.push_back(job.job_template);
        }
    }
    if (wanting.empty()) return queue(source, std::move(submission), commands);
    freezing_ = {source, std::move(submission), parts_.code.freeze(std::move(wanting), true)};
    return {};
}

Reply ControlRequests::queue(Freezing frozen, Commands& commands) const {
    require_room_for_jobs();
    parts_.code.adopt(frozen.snapshots.get());
    return queue(frozen.source, std::move(frozen.submission), commands);
}

Reply ControlRequests::queue(const record::SubmissionRow& source, Submission submission,
                             Commands& commands) const {
    Reply reply{true, fmt::format("queued {}", counted(submission.jobs.size(), "job"))};
    for (const JobSpec& job : submission.jobs) reply.jobs.push_back(job.name);
    record::SubmissionRow recorded =
        record::keep_text_apart(spool_.run_folder(), source, submission.expanded_sweeps);
    parts_.reader->accept();
    commands.emplace_back(std::move(recorded));
    commands.emplace_back(Submit{std::move(submission.jobs)});
    return reply;
}

void ControlRequests::check(const Submission& submission) {
    bool any_has_secrets = false;
    const JobTemplate* checked = nullptr;
    // A sweep's first member stands for the rest.
    for (const JobSpec& job : submission.jobs) {
        // A later resume would read both submissions, and take one job for the other.
        if (appends_ && parts_.jobs.has_had(job.name)) {
            job.job_template->reject("has the name of an earlier job of the run; rename it");
        }
        if (std::exchange(checked, job.job_template.get()) == job.job_template.get()) continue;
        std::ignore = parts_.fitter.fit(*checked);
        any_has_secrets |= has_secrets(job);
    }
    require_memory_for(submission.jobs.size());
    // Only for this file's sake, since the owner may have shared the run by now.
    record::withhold(parts_.folder, submission.withheld);
    if (any_has_secrets) record::withhold_jobs_output(parts_.folder, record::access_by_others);
}

Reply ControlRequests::answer(const RetryRequest& request, Commands& commands) const {
    const JobTable& jobs = parts_.jobs;
    if (parts_.reader == nullptr) throw InputError("a study chooses its own trials");
    if (is_stopping_) throw InputError("the run is stopping; run it again with --retry-failed");
    std::vector<JobId> asked;
    for (const JobId id : request.names.empty() ? jobs.ids() : JobRange{}) {
        if (jobs[id].state == JobState::failed) asked.push_back(id);
    }
    for (const std::string& name : std::set(request.names.begin(), request.names.end())) {
        for (const JobRange range : jobs_named(jobs, name)) {
            for (const JobId id : range) asked.push_back(id);
        }
    }
    Reply reply{true};
    std::size_t skipped = 0;
    std::size_t stale = 0;
    for (const JobId id : jobs_to_revive(jobs, asked)) {
        const bool is_stale = jobs[id].state == JobState::succeeded;
        commands.emplace_back(Revive{id, is_stale});
        if (is_stale) ++stale;
        reply.jobs.push_back(jobs[id].spec.name);
        if (jobs[id].state == JobState::skipped) ++skipped;
    }
    reply.text =
        fmt::format("queued {} again{}{}", counted(reply.jobs.size() - skipped - stale, "job"),
                    skipped > 0 ? fmt::format(", and {} that had been skipped", skipped) : "",
                    stale > 0 ? fmt::format(", and {} whose results are now stale", stale) : "");
    return reply;
}

Reply ControlRequests::answer(const CloseRequest& /*request*/, Commands& /*commands*/) {
    is_kept_open_ = false;
    return {true, "the run will end when its jobs have"};
}

Reply ControlRequests::answer(const DrainRequest& /*request*/, Commands& commands) {
    commands.emplace_back(Stop{record::StopReason::drain, "it was asked to drain"});
    return {true, "the run is stopping; --resume will go on with it"};
}

Reply ControlRequests::answer(const CancelRequest& request, Commands& commands) {
    std::vector<JobRange> ranges;
    const auto is_the_study = [this](const std::string& name) {
        return parts_.reader == nullptr && name == parts_.jobs.kind_names().front();
    };
    bool cancels_all = request.names.empty();
    for (std::set<std::string_view> seen; const std::string& name : request.names) {
        if (is_the_study(name)) {
            cancels_all = true;
        } else if (seen.insert(name).second) {
            std::ranges::copy(jobs_named(parts_.jobs, name), std::back_inserter(ranges));
        }
    }
    if (cancels_all) {
        ranges = {parts_.jobs.ids()};
        commands.emplace_back(AllCancelled{});
        is_kept_open_ = false;
    }

    Reply reply{true};
    Cancel cancel;
    std::set<JobId> asked;
    for (const JobRange range : ranges) {
        for (const JobId id : range) {
            const Job& job = parts_.jobs[id];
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
