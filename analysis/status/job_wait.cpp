#include "analysis/status/job_wait.hpp"

#include <cmath>

#include <fmt/format.h>

#include "analysis/text/words.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// As in " in 3m53s". Empty for a time that is not known, or has come.
std::string time_from_now(std::string_view preposition, Time time, Time now) {
    if (!std::isfinite(time) || time - now < 0.5) return "";
    return fmt::format(" {} {}", preposition, whole_duration(time - now));
}

std::optional<JobWait> dependency_wait(const RunStatus& status, const record::JobHistory& job) {
    const auto [first, count] = status.awaited_by(job);
    if (count == 0) return std::nullopt;
    return JobWait{name_of(WaitReason::dependency),
                   fmt::format("it comes after {}{}", in_quotes(status.run.jobs[first].row.name),
                               count > 1 ? fmt::format(" and {} more", count - 1) : ""),
                   first};
}

std::string how_many_are_free(std::int32_t free) {
    if (free <= 0) return "none is free";
    return fmt::format("{} {} free", free, free == 1 ? "is" : "are");
}

std::string describe_wait(const record::WaitRow& wait, const record::JobRow& job,
                          const std::string& other, Time now) {
    const std::string slots = counted(static_cast<std::size_t>(job.slots), "slot");
    switch (wait.reason) {
        case WaitReason::held:
            return "it is held for a cleaner grid" + time_from_now("for another", wait.until, now);
        case WaitReason::out_of_time:
            return "it could neither finish nor checkpoint before the time limit";
        case WaitReason::slots_lost: return "too few of the slots that it needs are left";
        case WaitReason::slots_busy:
            // A job ahead may be about to take slots that are free now.
            if (wait.free_slots >= job.slots) {
                return fmt::format("it needs {}, and the free ones go to jobs ahead", slots);
            }
            return fmt::format("it needs {}, and {}", slots, how_many_are_free(wait.free_slots));
        case WaitReason::shape:
            return fmt::format("it needs {}, and the free ones lie in another shape", slots);
        case WaitReason::reserved: return "the free slots are kept for " + other;
        case WaitReason::resting:
            return "the free slots rest after a failure" +
                   time_from_now("for up to", wait.until, now);
        case WaitReason::preempts:
            return fmt::format("it preempts {}{}", other, time_from_now("in", wait.until, now));
        case WaitReason::handover:
            return fmt::format("it gets its slots when {} has stopped{}", other,
                               time_from_now("within", wait.until, now));
        case WaitReason::behind:
            return fmt::format("it may not pass {}, which does not fit", other);
        case WaitReason::ram:
            return fmt::format("it needs {} of ram{}, and other jobs hold too much",
                               gigabytes(static_cast<std::uint64_t>(std::fmax(job.ram_bytes, 0))),
                               job.ranks > 1 ? " for each rank" : "");
        case WaitReason::max_parallel:
            return fmt::format("its sweep has max_parallel = {}, and other members go first",
                               job.max_parallel);
        case WaitReason::better_slot:
            return "the jobs end sooner if it waits for another kind of slot than the free ones";
        case WaitReason::service: return "it uses the service, which is not ready";
        case WaitReason::dependency:
        case WaitReason::none: break;
    }
    return "it comes after " + other;
}

std::optional<JobWait> schedulers_wait(const RunStatus& status, const record::JobHistory& job) {
    const auto found = status.run.waits.find(job.row.job);
    if (found == status.run.waits.end() || job.row.state != JobState::queued) return std::nullopt;
    const record::WaitRow& row = found->second;
    // A run that is stopping starts nothing more, so only what rules a job out still holds.
    const bool rules_it_out =
        row.reason == WaitReason::out_of_time || row.reason == WaitReason::slots_lost;
    const bool holds =
        status.phase == Phase::running || (status.phase == Phase::stopping && rules_it_out);
    if (!holds) return std::nullopt;
    if (row.reason == WaitReason::dependency) return dependency_wait(status, job);

    JobWait wait{
        .reason = name_of(row.reason),
        .until = std::isfinite(row.until) ? row.until : unknown,
        .is_estimated = row.reason == WaitReason::slots_busy || row.reason == WaitReason::shape ||
                        row.reason == WaitReason::ram || row.reason == WaitReason::reserved ||
                        row.reason == WaitReason::behind || row.reason == WaitReason::better_slot};
    std::string other = "another job";
    if (const auto id = static_cast<JobId>(row.other_job); status.run.jobs.has(id)) {
        wait.other = id;
        other = status.run.jobs[id].row.name;
    }
    wait.text = describe_wait(row, job.row, other, status.now);
    return wait;
}

}  // namespace

JobWait wait_of(const RunStatus& status, const record::JobHistory& job) {
    if (status.phase == Phase::starting) return {"starting", "the run is starting"};
    if (auto wait = schedulers_wait(status, job)) return std::move(*wait);
    if (auto wait = dependency_wait(status, job)) return std::move(*wait);
    if (status.phase != Phase::running || job.row.state == JobState::interrupted) {
        return {"resume", job.row.note.empty() ? "it needs the run to be resumed" : job.row.note};
    }
    // The scheduler gives its reasons only for the head of the queue, and a moment late.
    return {"queued",
            status.run.waits.empty() ? "it is in the queue" : "it is behind others in the queue"};
}

std::string estimate_in(const JobWait& wait, Time now) {
    const std::string when = time_from_now("in", wait.until, now);
    if (!wait.is_estimated || when.empty()) return "";
    const bool is_the_others = wait.reason == name_of(WaitReason::reserved);
    return fmt::format("{} may start{} (estimated)", is_the_others ? ", which" : "; it", when);
}

}  // namespace berth::analysis
