#include <unistd.h>

#include <thread>
#include <utility>

#include <fmt/format.h>

#include "analysis/status/requeue.hpp"
#include "analysis/status/views.hpp"
#include "base/clock.hpp"
#include "launcher/commands/command_line.hpp"
#include "launcher/commands/latest_run.hpp"
#include "launcher/terminal/live_view.hpp"
#include "policies/core/named.hpp"
#include "record/storage/run_watch.hpp"
#include "runtime/transport/signals.hpp"

namespace berth::launcher {
namespace {

/// The run's folder is on a file system that others share.
constexpr std::chrono::milliseconds between_looks{500};

Syntax status_syntax() {
    return {
        "status",
        "[DIR]",
        "Shows where the run in DIR stands, live or not: its jobs and why they wait, its slots,\n"
        "its power and the time left. DIR is by default the last run started from this folder.",
        {{"watch", nullptr, "keep showing it until the run ends"},
         {"all", nullptr, "show every row of each table, and not only the first ten"},
         {"should-requeue", "LEGS",
          "for batch scripts: say only whether to requeue a run that may have that many legs, "
          "as yes or no with the reason"},
         {"preempted", nullptr,
          "with that: the last leg was preempted, and need not have got anywhere"},
         format_option},
        "berth status exp1 --watch"};
}

analysis::RunStatus status_now(const record::RunWatch& watch) {
    return {watch.state(), watch.is_live(), Clock().now()};
}

void draw_while_live(record::RunWatch& watch, Terminal terminal, const std::string& title) {
    runtime::StopSignals signals;  // so that Ctrl-C leaves the screen tidy
    LiveView view(std::move(terminal), stdout, title, 1);
    for (; watch.is_live() && !signals.take(); watch.refresh()) {
        view.tick(watch.state(), Clock().now());
        std::this_thread::sleep_for(between_looks);
    }
}

void print_changes_while_live(record::RunWatch& watch, Format format, const std::string& title) {
    for (std::string last; watch.is_live(); watch.refresh()) {
        const analysis::RunStatus status = status_now(watch);
        const std::string line =
            fmt::format("{}: {}\n", name_of(status.phase), analysis::job_counts(status));
        if (line != std::exchange(last, line)) {
            print_result(format == Format::json ? analysis::status_as_json(status, title, true)
                                                : line);
        }
        std::this_thread::sleep_for(between_looks);
    }
}

}  // namespace

ExitStatus status_command(const Arguments& arguments) {
    const CommandLine line(status_syntax(), arguments);
    if (line.operands().size() > 1) line.reject("name the folder of one run");
    const Format format = line.format();
    const std::optional<int> most_legs = line.whole_number("should-requeue", 1, INT32_MAX);
    if (most_legs && format == Format::json) line.reject("--should-requeue answers only in text");
    if (!most_legs && line.has("preempted")) line.reject("--preempted goes with --should-requeue");
    // Several batch jobs may have been started from one folder.
    if (most_legs && line.operands().empty()) {
        line.reject("--should-requeue needs the run's folder");
    }

    const std::string title =
        line.operands().empty() ? latest_run().string() : line.operands().front();
    record::RunWatch watch(record::RunFolder{title});
    for (const std::string& warning : watch.warnings()) print_warning(warning);
    if (line.has("watch")) {
        if (auto terminal = Terminal::to_draw_on(STDOUT_FILENO);
            terminal && format == Format::text) {
            draw_while_live(watch, std::move(*terminal), title);
        } else {
            print_changes_while_live(watch, format, title);
        }
    }
    const analysis::RunStatus status = status_now(watch);
    if (most_legs) {
        print_result(analysis::advice_on_requeueing(status, watch.folder(),
                                                    static_cast<std::size_t>(*most_legs),
                                                    line.has("preempted")) +
                     "\n");
    } else if (format == Format::json) {
        print_result(analysis::status_as_json(status, title, line.has("watch")));
    } else {
        print_result(
            status_as_text(status, title, line.has("all") ? SIZE_MAX : analysis::usual_table_rows));
    }
    return ExitStatus::done;
}

}  // namespace berth::launcher
