#include <unistd.h>

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "analysis/status/awaited_jobs.hpp"
#include "analysis/status/views.hpp"
#include "analysis/text/json.hpp"
#include "base/clock.hpp"
#include "base/file_watch.hpp"
#include "base/text.hpp"
#include "launcher/commands/command_line.hpp"
#include "launcher/terminal/console.hpp"
#include "record/storage/run_watch.hpp"

namespace berth::launcher {
namespace {

Syntax wait_syntax() {
    return {
        "wait",
        "DIR [JOB...]",
        "Waits for those jobs or sweeps of the run in DIR, or for all that it has. Exits 0 once\n"
        "they have all succeeded, and 1 once that cannot be, as when one has failed or the run\n"
        "has ended or been killed.",
        {{"follow", nullptr,
          "wait for the run's end instead, and print a line as each job starts and ends"},
         format_option},
        "berth wait exp1 resnet && python plot.py"};
}

/// Looks at a run again as soon as this host writes to it, and otherwise at a pace that suits a
/// shared file system.
class Vigil {
public:
    explicit Vigil(const std::string& folder) : watch_(record::RunFolder{folder}) {
        // Until it has started, a resumed leg shows its jobs as the last one left them.
        if (phase() != analysis::Phase::starting) return;
        while (phase() == analysis::Phase::starting) look_again();
        look_again();  // the last look may have caught a long queue half written
    }

    [[nodiscard]] const record::RunState& run() const { return watch_.state(); }
    [[nodiscard]] bool is_live() const { return watch_.is_live(); }

    [[nodiscard]] analysis::Phase phase() const {
        const analysis::Phase recorded = analysis::phase_of(run(), is_live());
        if (!is_live() || recorded < analysis::Phase::finished) return recorded;
        // Its owner is either closing the last leg or opening the next.
        return has_seen_it_run_ ? analysis::Phase::stopping : analysis::Phase::starting;
    }

    /// False if `output` is given, and nobody reads it any more.
    bool look_again(int output = -1) {
        has_seen_it_run_ |= phase() != analysis::Phase::starting;
        changes_.add(watch_.folder().journal(), IN_MODIFY);  // compaction replaces the file
        // A busy run of many jobs is not to cost its watcher a core.
        wait_for({}, rest_per_work * (monotonic_seconds() - looked_at_));
        std::array sources{changes_.to_poll(), pollfd{output, 0, 0}};
        wait_for(sources, std::clamp((monotonic_seconds() - start_) * pause_per_wait,
                                     shortest_pause, longest_pause));
        changes_.clear();
        looked_at_ = monotonic_seconds();
        watch_.refresh();
        return sources.back().revents == 0;
    }

private:
    static constexpr double rest_per_work = 5;
    static constexpr double pause_per_wait = 0.1;
    static constexpr Seconds shortest_pause = 0.02;
    static constexpr Seconds longest_pause = 0.5;

    record::RunWatch watch_;
    FileWatch changes_;
    Seconds start_ = monotonic_seconds();
    Seconds looked_at_ = start_;
    bool has_seen_it_run_ = false;
};

analysis::Json job_end_as_json(const record::JobHistory& job, const analysis::JobEnds& ends) {
    const bool has_ended = ends.has_ended(job.row.job);
    const record::AttemptRow attempt = job.last_attempt.value_or(record::AttemptRow{.attempt = -1});
    const auto known = [](int number) {
        return number < 0 ? analysis::Json() : analysis::Json(number);
    };
    return {{"name", job.row.name},
            {"state", name_of(job.row.state)},
            {"ended", has_ended},
            {"reason", has_ended ? ends.reason_of(job.row.job) : ""},
            {"folder", job.row.folder},
            {"attempt", known(attempt.attempt)},
            {"exit_code", known(attempt.exit_code)},
            {"failed_rank", known(attempt.failed_rank)},
            {"log_tail", attempt.log_tail}};
}

std::string job_end_as_text(const record::JobHistory& job, const analysis::JobEnds& ends) {
    const std::string reason = ends.has_ended(job.row.job) ? ends.reason_of(job.row.job) : "";
    return on_one_line(fmt::format("{}: {}{}{}", job.row.name, name_of(job.row.state),
                                   reason.empty() ? "" : ": ", reason)) +
           "\n";
}

std::string json_line(const analysis::Json& value) {
    return value.dump(-1, ' ', false, analysis::Json::error_handler_t::replace) + "\n";
}

/// Prints where the run stands, each change of a job from then on, and how the run has ended.
void follow_jobs(Vigil& vigil, Format format) {
    const auto print_phase = [&] {
        const std::string_view phase = name_of(vigil.phase());
        print_result(format == Format::json ? json_line({{"run", phase}, {"live", vigil.is_live()}})
                                            : fmt::format("run: {}\n", phase));
    };
    struct Shown {
        JobState state = JobState::queued;
        bool has_ended = false;
        std::int32_t attempt = -1;

        bool operator==(const Shown&) const = default;
    };
    std::vector<Shown> shown;
    const auto changes = [&](bool are_wanted) {
        const analysis::JobEnds ends(vigil.run(), vigil.phase());
        shown.resize(vigil.run().jobs.size());
        std::string lines;
        for (const record::JobHistory& job : vigil.run().jobs) {
            const Shown now{job.row.state, ends.has_ended(job.row.job),
                            job.last_attempt ? job.last_attempt->attempt : -1};
            if (std::exchange(shown[index_of(job.row.job)], now) == now || !are_wanted) continue;
            lines += format == Format::json ? json_line(job_end_as_json(job, ends))
                                            : job_end_as_text(job, ends);
        }
        return lines;
    };
    print_phase();
    if (!vigil.is_live()) return;
    changes(false);
    while (vigil.is_live() && vigil.look_again(STDOUT_FILENO)) print_result(changes(true));
    print_phase();
}

/// A study or a service makes jobs as it goes, and stops some of them on purpose.
ExitStatus await_conclusion(Vigil& vigil, Format format) {
    while (vigil.is_live()) vigil.look_again();
    const bool has_succeeded =
        vigil.phase() == analysis::Phase::finished &&
        std::ranges::any_of(vigil.run().jobs, [](const record::JobHistory& job) {
            return job.row.state == JobState::succeeded;
        });
    print_result(format == Format::json ? analysis::json_text({{"succeeded", has_succeeded},
                                                               {"jobs", analysis::Json::array()}})
                                        : fmt::format("run: {}\n", name_of(vigil.phase())));
    return has_succeeded ? ExitStatus::done : ExitStatus::failed;
}

/// Nothing while the jobs may all yet succeed.
std::optional<ExitStatus> judge_jobs(const Vigil& vigil, const std::vector<JobId>& awaited,
                                     Format format) {
    const record::RunState& run = vigil.run();
    const analysis::JobEnds ends(run, vigil.phase());
    std::vector<JobId> unsuccessful;
    bool have_all_ended = true;
    for (const JobId job : awaited) {
        if (!ends.has_ended(job)) {
            have_all_ended = false;
        } else if (run.jobs[job].row.state != JobState::succeeded) {
            unsuccessful.push_back(job);
        }
    }
    if (unsuccessful.empty() && !have_all_ended) return std::nullopt;

    if (format == Format::json) {
        analysis::Json jobs = analysis::Json::array();
        for (const JobId job : awaited) jobs.push_back(job_end_as_json(run.jobs[job], ends));
        print_result(analysis::json_text({{"succeeded", unsuccessful.empty()}, {"jobs", jobs}}));
    } else if (unsuccessful.empty()) {
        print_result(counted(awaited.size(), "job") + " succeeded\n");
    } else {
        const std::size_t listed = std::min(unsuccessful.size(), analysis::usual_table_rows);
        for (const JobId job : std::span(unsuccessful).first(listed)) {
            print_result(job_end_as_text(run.jobs[job], ends));
        }
        if (listed < unsuccessful.size()) {
            print_result(fmt::format("and {} more\n", unsuccessful.size() - listed));
        }
    }
    return unsuccessful.empty() ? ExitStatus::done : ExitStatus::failed;
}

}  // namespace

ExitStatus wait_command(const Arguments& arguments) {
    const CommandLine line(wait_syntax(), arguments);
    if (line.operands().empty()) line.reject("name the run's folder");
    const std::vector<std::string> names(line.operands().begin() + 1, line.operands().end());
    if (line.has("follow") && !names.empty()) line.reject("--follow is for all jobs; name none");
    const Format format = line.format();

    Vigil vigil(line.operands().front());
    if (line.has("follow")) {
        follow_jobs(vigil, format);
        return ExitStatus::done;
    }
    // A run that was killed while it probed its slots has recorded none of its jobs.
    const bool lacks_its_jobs =
        vigil.run().jobs.empty() && vigil.phase() == analysis::Phase::killed;
    if (names.empty() && (vigil.run().command != record::RunKind::run || lacks_its_jobs)) {
        return await_conclusion(vigil, format);
    }
    std::vector<JobId> awaited;
    for (std::optional<std::size_t> known;; vigil.look_again()) {
        if (const std::size_t count = vigil.run().jobs.size();
            std::exchange(known, count) != count) {
            awaited = analysis::awaited_jobs(vigil.run(), names);
        }
        if (const auto status = judge_jobs(vigil, awaited, format)) return *status;
    }
}

}  // namespace berth::launcher
