#include "launcher/terminal/progress.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "base/clock.hpp"
#include "launcher/terminal/console.hpp"
#include "policies/core/named.hpp"

namespace berth::launcher {
namespace {

/// News of a running job gets rarer as it ages, so a week's job takes under a hundred lines.
constexpr Seconds shortest_silence = 5;
constexpr double silence_per_age = 0.2;

constexpr std::size_t most_metrics_shown = 4;

/// One failure or cancellation may drop a hundred thousand.
constexpr std::size_t most_drops_in_a_burst = 20;
constexpr Seconds pause_between_bursts = 1;

}  // namespace

Progress::Progress(const Cluster& cluster, std::filesystem::path out, bool is_beside_view)
    : cluster_(&cluster),
      out_(std::move(out)),
      is_beside_view_(is_beside_view),
      started_(monotonic_seconds()) {}

void Progress::say(std::string_view what, std::string_view details) const {
    const auto seconds = static_cast<long long>(monotonic_seconds() - started_);
    const std::string total = std::to_string(job_count_);
    print_status(fmt::format("[{}:{:02}:{:02} {:>{}}/{}] {:<11} {}\n", seconds / 3600,
                             seconds / 60 % 60, seconds % 60, ended_, total.size(), total, what,
                             details));
}

std::string Progress::Running::latest() const {
    std::string text = step ? fmt::format(" step={}", *step) : "";
    for (const auto& [key, value] : metrics) text += " " + analysis::metric(key, value);
    return text.empty() ? "" : ":" + text;
}

void Progress::attempt_started(const record::JobRow& job, const record::AttemptRow& attempt,
                               const Slots& slots) {
    const Seconds now = monotonic_seconds();
    running_[job.job] = {job.name, now, now};
    if (is_beside_view_ && attempt.attempt == 0) return;
    say(attempt.attempt == 0 ? "started" : "restarted",
        fmt::format("{} on {}", job.name, analysis::slot_ranges(*cluster_, slots)));
}

void Progress::rank_reported(const record::RankId& rank, const runtime::Reported& reported) {
    if (rank.rank != 0) return;
    Running& job = running_.at(rank.job);
    for (const runtime::ReportLine& line : reported.lines) {
        if (line.step) job.step = line.step;
        for (const auto& [name, value] : line.metrics) {
            if (job.metrics.size() < most_metrics_shown || job.metrics.contains(name)) {
                job.metrics[name] = value;
            }
        }
    }
    const Seconds now = monotonic_seconds();
    if (is_beside_view_) return;
    if (now - job.shown < std::max(shortest_silence, silence_per_age * (now - job.started))) return;
    job.shown = now;
    say("running", job.name + job.latest());
}

void Progress::attempt_ended(const record::JobRow& job, const record::AttemptRow& attempt) {
    const Running ran = std::move(running_.extract(job.job).mapped());
    const bool will_retry = job.state == JobState::queued;
    if (!will_retry) ++ended_;
    const std::string summary =
        fmt::format("{} after {}", job.name, analysis::duration(attempt.end - attempt.start));
    if (attempt.state != JobState::failed) {
        // As in "moved", or "lost: " and how.
        const std::string_view why = attempt.failure;
        const std::size_t colon = std::min(why.find(':'), why.size());
        say(why.empty() ? name_of(attempt.state) : why.substr(0, colon),
            summary + (colon < why.size() ? std::string(why.substr(colon)) : ran.latest()));
        return;
    }
    say("failed", fmt::format("{}: {}{}", summary, attempt.failure,
                              will_retry ? "; it will be tried again" : ""));
    if (!attempt.log.empty()) {
        print_status(analysis::indented(attempt.log_tail, "    | ") +
                     analysis::indented((out_ / attempt.log).string(), "    see "));
    }
}

void Progress::job_waits(const record::JobRow& job) {
    say("waiting", fmt::format("{}: {}", job.name, job.note));
}

void Progress::job_dropped(const record::JobRow& job) {
    ++ended_;
    const Seconds now = monotonic_seconds();
    if (now - std::exchange(last_drop_, now) > pause_between_bursts) drops_in_burst_ = 0;
    if (++drops_in_burst_ <= most_drops_in_a_burst) {
        say(name_of(job.state), job.name + (job.note.empty() ? "" : ": " + job.note));
    } else if (drops_in_burst_ == most_drops_in_a_burst + 1) {
        say(name_of(job.state), "more jobs, which berth status --all lists");
    }
}

void Progress::slots_set_aside(const Slots& slots, std::string_view reason) {
    say("set aside", fmt::format("{}: {}", analysis::slot_ranges(*cluster_, slots), reason));
}

void Progress::slot_changed(const Rescored& change, std::string_view job_class) {
    if (change.verdict == SlotVerdict::cleared) {
        say("cleared", cluster_->label(change.slot) +
                           " is not slow after all: its job is no faster elsewhere");
        return;
    }
    const bool is_slow = change.verdict == SlotVerdict::slow;
    say(is_slow ? "slow slot" : "recovered",
        fmt::format("{} now has a {} score of {:.2f}, from its ranks' step times",
                    cluster_->label(change.slot), job_class, change.score));
}

void Progress::classified(std::string_view kind, std::string_view job_class,
                          ClassEvidence evidence) {
    say("classified",
        fmt::format(
            "{} as {}, from its {}", kind, job_class,
            evidence == ClassEvidence::utilisation ? "use of the GPU" : "step times across slots"));
}

void Progress::stopping(std::string_view reason) {
    say("stopping", fmt::format("{}; the running jobs are asked to end", reason));
}

}  // namespace berth::launcher
