#include "launcher/terminal/progress.hpp"

#include <unistd.h>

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

/// Lines about a running job get rarer as it ages, so a week's job takes under a hundred lines.
constexpr Seconds shortest_silence = 5;
constexpr double silence_per_age = 0.2;

constexpr std::size_t most_metrics_shown = 4;

/// Each write wakes mpirun, which costs a good part of what a short job does.
constexpr std::size_t most_writes_per_tick = 4;

/// One failure or cancellation may drop a hundred thousand.
constexpr std::size_t most_drops_in_a_burst = 20;
constexpr Seconds pause_between_bursts = 1;

/// The rest of the screen is for the lines that tell what has happened.
constexpr double own_share_of_screen = 0.7;

}  // namespace

void Progress::on_open(const record::RunState& past, const Cluster& cluster) {
    cluster_ = &cluster;
    std::optional<Terminal> terminal = Terminal::to_draw_on(STDERR_FILENO);
    if (!terminal) return;
    run_ = past;
    view_.emplace(std::move(*terminal), stderr, out_, own_share_of_screen);
}

void Progress::on_row(const record::Row& row) {
    if (view_) run_.apply(row);
}

void Progress::on(const runtime::RunEvent& event) {
    std::visit([this](const auto& what) { this->show(what); }, event);
}

void Progress::tick(Time now) {
    flush();
    lines_since_tick_ = 0;
    if (view_) view_->tick(run_, now);
}

void Progress::print(std::string_view text) {
    unprinted_ += text;
    if (++lines_since_tick_ <= most_writes_per_tick) flush();
}

void Progress::flush() {
    if (!unprinted_.empty()) print_status(std::exchange(unprinted_, {}));
}

void Progress::show(const runtime::JobsQueued& event) {
    if (!started_) started_ = monotonic_seconds();
    job_count_ += event.count;
}

void Progress::show(const runtime::LegEnded& /*event*/) {
    flush();
    view_.reset();
    run_ = {};
}

void Progress::show(const runtime::Notice& notice) {
    flush();
    if (notice.is_warning) {
        print_warning(notice.text);
    } else {
        print_status(fmt::format("berth: {}\n", notice.text));
    }
}

void Progress::say(std::string_view what, std::string_view details) {
    const auto seconds = static_cast<long long>(started_ ? monotonic_seconds() - *started_ : 0);
    const std::string total = std::to_string(job_count_);
    print(fmt::format("[{}:{:02}:{:02} {:>{}}/{}] {:<11} {}\n", seconds / 3600, seconds / 60 % 60,
                      seconds % 60, ended_, total.size(), total, what, details));
}

std::string Progress::Running::latest() const {
    std::string text = step ? fmt::format(" step={}", *step) : "";
    for (const auto& [key, value] : metrics) text += " " + analysis::metric(key, value);
    return text.empty() ? "" : ":" + text;
}

void Progress::show(const runtime::AttemptStarted& event) {
    const auto& [job, attempt, slots, port] = event;
    const Seconds now = monotonic_seconds();
    running_[job.job] = {job.name, now, now};
    if (view_ && attempt.attempt == 0) return;
    say(attempt.attempt == 0 ? "started" : "restarted",
        fmt::format("{} on {}", job.name, analysis::slot_ranges(*cluster_, slots)));
}

void Progress::show(const runtime::RankReported& event) {
    const record::RankId& rank = event.rank;
    if (rank.rank != 0) return;
    Running& job = running_.at(rank.job);
    for (const runtime::ReportLine& line : event.lines) {
        const bool is_reported = line.source == record::MetricSource::report;
        if (line.step && (is_reported || line.folded_steps > 0)) job.step = line.step;
        for (const auto& [name, value] : line.metrics) {
            // A script prints its settings too, and before its results.
            if (job.metrics.contains(name) || (job.metrics.size() < most_metrics_shown &&
                                               (line.source <= record::MetricSource::pattern ||
                                                record::is_named_like_a_result(name)))) {
                job.metrics[name] = value;
            }
        }
    }
    const Seconds now = monotonic_seconds();
    if (view_) return;
    if (now - job.shown < std::max(shortest_silence, silence_per_age * (now - job.started))) return;
    job.shown = now;
    say("running", job.name + job.latest());
}

void Progress::show(const runtime::AttemptFinished& event) {
    const record::JobRow& job = event.job;
    const record::AttemptRow& attempt = event.attempt;
    const Running ran = std::move(running_.extract(job.job).mapped());
    const bool will_retry = job.state == JobState::queued;
    if (!will_retry) ++ended_;
    const std::string summary =
        fmt::format("{} after {}", job.name, analysis::duration(attempt.end - attempt.start));
    if (const bool is_crowded_out = attempt.end_reason == record::EndReason::crowded_out;
        is_crowded_out || attempt.end_reason == record::EndReason::parted) {
        say(is_crowded_out ? "crowded out" : "parted",
            fmt::format("{}: {}; it will run again{}, using no retry", summary, attempt.failure,
                        is_crowded_out ? " alone" : ""));
        return;
    }
    if (attempt.state != JobState::failed) {
        std::string word(attempt.end_reason == record::EndReason::none
                             ? name_of(attempt.state)
                             : name_of(attempt.end_reason));
        std::ranges::replace(word, '_', ' ');
        say(word, summary + (event.detail.empty() ? ran.latest() : ": " + event.detail));
        return;
    }
    say("failed", fmt::format("{}: {}{}", summary, attempt.failure,
                              will_retry ? "; it will be tried again" : ""));
    print(analysis::indented(attempt.log_tail, "    | "));
    if (!attempt.log.empty()) print(analysis::indented((out_ / attempt.log).string(), "    see "));
}

void Progress::show(const runtime::JobPostponed& event) {
    const record::JobRow& job = event.job;
    say("waiting", fmt::format("{}: {}", job.name, job.note));
}

void Progress::show(const runtime::JobDropped& event) {
    const record::JobRow& job = event.job;
    ++ended_;
    const Seconds now = monotonic_seconds();
    if (now - std::exchange(last_drop_, now) > pause_between_bursts) drops_in_burst_ = 0;
    if (++drops_in_burst_ <= most_drops_in_a_burst) {
        say(name_of(job.state), job.name + (job.note.empty() ? "" : ": " + job.note));
    } else if (drops_in_burst_ == most_drops_in_a_burst + 1) {
        say(name_of(job.state), "more jobs, which berth status --all lists");
    }
}

void Progress::show(const runtime::SlotsSetAside& event) {
    const auto& [slots, reason] = event;
    say("set aside", fmt::format("{}: {}", analysis::slot_ranges(*cluster_, slots), reason));
}

void Progress::show(const runtime::SlotJudged& event) {
    const auto& [change, job_class] = event;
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

void Progress::show(const runtime::KindClassified& event) {
    const auto& [kind, job_class, evidence] = event;
    say("classified",
        fmt::format(
            "{} as {}, from its {}", kind, job_class,
            evidence == ClassEvidence::utilisation ? "use of the GPU" : "step times across slots"));
}

void Progress::show(const runtime::Stopping& event) {
    say("stopping", fmt::format("{}; the running jobs are asked to end", event.stop.cause));
}

}  // namespace berth::launcher
