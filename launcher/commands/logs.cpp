#include <unistd.h>

#include <algorithm>
#include <list>
#include <thread>

#include <fmt/format.h>

#include "analysis/status/run_status.hpp"
#include "base/text.hpp"
#include "launcher/commands/command_line.hpp"
#include "launcher/commands/latest_run.hpp"
#include "launcher/terminal/console.hpp"
#include "launcher/terminal/log_printer.hpp"
#include "record/storage/run_watch.hpp"
#include "runtime/transport/signals.hpp"

namespace berth::launcher {
namespace {

constexpr std::chrono::milliseconds between_reads{250};

Syntax logs_syntax() {
    return {
        "logs",
        "[DIR] [JOB]",
        "Prints what a job, a sweep or all the jobs of the run in DIR wrote, under a heading for\n"
        "each file. DIR is by default the last run started from this folder.",
        {{"rank", "R", "only that rank's (default: every rank's)"},
         {"attempt", "N", "that attempt's, from 0 (default: the last one's)"},
         {"stream", "S", "out, err or report (default: out and err)"},
         {"tail", "N", "only the last N lines of each file"},
         {"follow", nullptr, "go on printing, through retries too, until the jobs end; also -f"},
         format_option},
        "berth logs exp1 resnet --rank 0 --tail 20 --follow"};
}

struct Choice {
    std::optional<std::string> job;
    std::optional<int> rank;
    std::optional<int> attempt;
    std::vector<std::string> streams;
    std::optional<int> tail;
    bool follows = false;
};

class LogReader {
public:
    LogReader(const record::RunWatch& watch, const Choice& choice, LogPrinter& printer)
        : watch_(&watch), choice_(&choice), printer_(&printer) {}

    /// Prints what is new. Returns whether more may come.
    bool read(const std::vector<JobId>& jobs) {
        open_.remove_if([&](Log& log) { return !print_new_lines(log); });
        bool any_goes_on = false;
        for (const JobId id : jobs) {
            const record::JobHistory& job = watch_->state().jobs[id];
            open_new_attempts(job);
            const bool wants_more = !choice_->attempt || attempts_of(job) <= *choice_->attempt;
            any_goes_on |= wants_more && (job.row.state == JobState::queued ||
                                          job.row.state == JobState::running);
        }
        printer_->end_round();
        is_first_look_ = false;
        // More jobs may be submitted.
        any_goes_on |= !choice_->job;
        return !open_.empty() || (is_following() && any_goes_on);
    }

    [[nodiscard]] static int attempts_of(const record::JobHistory& job) {
        return job.last_attempt ? job.last_attempt->attempt + 1 : 0;
    }

private:
    [[nodiscard]] bool is_following() const { return choice_->follows && watch_->is_live(); }

    void open_new_attempts(const record::JobHistory& job) {
        const int attempts = attempts_of(job);
        if (attempts == 0) return;
        const int first = choice_->attempt.value_or(is_first_look_ ? attempts - 1 : 0);
        int& next = next_attempts_.try_emplace(job.row.job, first).first->second;
        for (; next < attempts && next == choice_->attempt.value_or(next); ++next) {
            for (int rank = 0; rank < job.row.ranks; ++rank) {
                if (rank == choice_->rank.value_or(rank)) open(job.row, {job.row.job, next, rank});
            }
        }
    }

    void open(const record::JobRow& job, const record::RankId& rank) {
        const std::filesystem::path stem = watch_->folder().log_stem(
            job.folder, rank.attempt, static_cast<std::size_t>(rank.rank));
        for (const std::string& stream : choice_->streams) {
            Log log{job.name, rank, stream, LogFile(stem.string() + "." + stream)};
            if (choice_->tail && is_first_look_) {
                log.file.skip_to_last(static_cast<std::size_t>(*choice_->tail));
            }
            if (print_new_lines(log)) open_.push_back(std::move(log));
        }
    }

    /// Returns whether the log has more to come.
    bool print_new_lines(Log& log) {
        const record::JobHistory& job = watch_->state().jobs[log.of.job];
        const bool may_grow = is_following() && job.last_attempt &&
                              job.last_attempt->attempt == log.of.attempt &&
                              job.last_attempt->state == JobState::running;
        return printer_->print(log, may_grow);
    }

    const record::RunWatch* watch_;
    const Choice* choice_;
    LogPrinter* printer_;
    std::list<Log> open_;
    std::map<JobId, int> next_attempts_;
    bool is_first_look_ = true;
};

Choice choice_in(const CommandLine& line) {
    if (line.operands().size() > 2) {
        line.reject("name the folder of one run, and at most one job or sweep");
    }
    Choice choice{.rank = line.whole_number("rank", 0, INT32_MAX),
                  .attempt = line.whole_number("attempt", 0, INT32_MAX),
                  .streams = {"out", "err"},
                  .tail = line.whole_number("tail", 0, INT32_MAX),
                  .follows = line.has("follow")};
    if (line.operands().size() == 2) choice.job = line.operands().back();
    if (const auto stream = line.one_of("stream", {"out", "err", "report"})) {
        choice.streams = {*stream};
    }
    return choice;
}

/// A lone operand is a run if it leads to one, and else a job of the latest run.
record::RunWatch open_run(const Arguments& operands, Choice& choice) {
    if (operands.empty()) return record::RunWatch({latest_run()});
    try {
        return record::RunWatch({operands.front()});
    } catch (const InputError& as_a_run) {
        if (choice.job || record::RunFolder{operands.front()}.holds_a_run()) throw;
        choice.job = operands.front();
        try {
            record::RunWatch latest({latest_run()});
            if (!choice.follows || !latest.is_live() || !latest.state().jobs.empty()) {
                std::ignore = analysis::jobs_named(latest.state(), *choice.job);
            }
            return latest;
        } catch (const InputError& as_a_job) {
            throw InputError(
                fmt::format("{}\nIf that is a job: {}", as_a_run.what(), as_a_job.what()));
        }
    }
}

std::unique_ptr<LogPrinter> printer_for(Format format, bool has_headings) {
    if (format == Format::json) return json_log_printer();
    return (isatty(STDOUT_FILENO) != 0 ? terminal_log_printer : pipe_log_printer)(has_headings);
}

std::vector<JobId> jobs_of(const record::RunState& run, const Choice& choice) {
    if (choice.job) return analysis::jobs_named(run, *choice.job);
    std::vector<JobId> all;
    for (const JobId id : run.jobs.ids()) all.push_back(id);
    return all;
}

void require_rank_and_attempt(const record::JobHistory& job, const Choice& choice) {
    const auto require = [&](std::optional<int> number, int count, const char* noun) {
        if (!number || *number < count) return;
        throw InputError(fmt::format(
            "job {} has {}, numbered from 0, so there is no {} {}", in_quotes(job.row.name),
            counted(static_cast<std::size_t>(count), noun), noun, *number));
    };
    require(choice.rank, job.row.ranks, "rank");
    if (!choice.follows) require(choice.attempt, LogReader::attempts_of(job), "attempt");
}

}  // namespace

ExitStatus logs_command(const Arguments& arguments) {
    Arguments spelt_out = arguments;
    std::ranges::replace(spelt_out, "-f", "--follow");
    const CommandLine line(logs_syntax(), spelt_out);
    Choice choice = choice_in(line);
    const Format format = line.format();
    record::RunWatch watch = open_run(line.operands(), choice);
    for (const std::string& warning : watch.warnings()) print_warning(warning);
    const auto wait = [&] {
        std::this_thread::sleep_for(between_reads);
        watch.refresh();
    };
    while (choice.follows && watch.is_live() && watch.state().jobs.empty()) wait();

    std::vector<JobId> jobs = jobs_of(watch.state(), choice);
    bool is_one_file = false;
    if (choice.job && jobs.size() == 1) {
        const record::JobHistory& job = watch.state().jobs[jobs.front()];
        require_rank_and_attempt(job, choice);
        is_one_file = choice.streams.size() == 1 && (choice.rank || job.row.ranks == 1);
    }
    const std::unique_ptr<LogPrinter> printer = printer_for(format, !is_one_file);
    std::optional<runtime::StopSignals> signals;  // so that Ctrl-C leaves the screen tidy
    for (LogReader reader(watch, choice, *printer); reader.read(jobs);) {
        if (!signals && isatty(STDOUT_FILENO) != 0) signals.emplace();
        if (signals && signals->take()) break;
        wait();
        if (!choice.job) jobs = jobs_of(watch.state(), choice);
    }
    if (!printer->finish()) print_status("berth: nothing has been written there\n");
    return ExitStatus::done;
}

}  // namespace berth::launcher
