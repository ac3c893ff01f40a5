#include "launcher/status/requeue.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "runtime/base/text.hpp"

namespace berth {
namespace {

/// Nothing tells whether a checkpoint was saved, so the job is taken at its word.
bool got_further(const JobDigest& job, const RunRow& leg) {
    const auto& attempt = job.last_attempt;
    return attempt && attempt->start >= leg.start &&
           (attempt->state == JobState::succeeded || attempt->state == JobState::failed ||
            job.row.checkpoints != 0);
}

/// Only the run's owner can raise a budget or free a disk.
bool needs_a_person(std::string_view note) {
    return note.find("the budget of") != std::string_view::npos ||
           note.find("cannot be written") != std::string_view::npos;
}

}  // namespace

std::string advice_on_requeueing(const Standing& standing, std::size_t most_legs) {
    const auto& jobs = standing.run.jobs;
    const auto left = static_cast<std::size_t>(
        std::ranges::count_if(jobs, [&](const JobDigest& job) { return standing.waits(job); }));
    if (standing.goes_on()) return "no: the run is still going.";
    const bool must_serve_on =
        standing.run.command == "serve" && standing.leg.state != RunState::finished;
    if (left == 0 && !must_serve_on) return "no: no job is left.";
    if (needs_a_person(standing.leg.note)) return "no: " + on_one_line(standing.leg.note);
    if (std::ranges::none_of(
            jobs, [&](const JobDigest& job) { return got_further(job, standing.leg); })) {
        return "no: the last leg neither ended a job nor ran one that checkpoints; ask for more "
               "time.";
    }
    if (standing.run.legs.size() >= most_legs) {
        return fmt::format("no: the run has had {}.", counted(standing.run.legs.size(), "leg"));
    }
    if (must_serve_on) return "yes: the service was cut short.";
    return fmt::format("yes: {} left.", counted(left, "job"));
}

}  // namespace berth
