#include "launcher/commands/run_leg.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/report/formats.hpp"
#include "analysis/status/views.hpp"
#include "analysis/text/words.hpp"
#include "base/heap.hpp"
#include "base/text.hpp"
#include "launcher/commands/latest_run.hpp"
#include "launcher/commands/site_options.hpp"
#include "launcher/config/profile_file.hpp"
#include "launcher/config/submission.hpp"
#include "launcher/config/topology_file.hpp"
#include "launcher/terminal/closing_line.hpp"
#include "launcher/terminal/console.hpp"
#include "launcher/terminal/plan.hpp"
#include "launcher/terminal/progress.hpp"
#include "launcher/terminal/quiet_progress.hpp"
#include "record/folder/folder_access.hpp"
#include "record/storage/run_watch.hpp"
#include "runtime/engine/session.hpp"

namespace berth::launcher {
namespace {

runtime::Scoring read_scoring(const RunOptions& options) {
    if (!options.profile) return runtime::ProbeAll{options.may_use_cache};
    if (*options.profile == "none") return runtime::AssumeEqual{};
    return read_profile(*options.profile);
}

mode_t withheld_by_sources(const RunOptions& options, const JobFile& file) {
    if (options.job_file.empty()) return record::writing_by_others;
    mode_t withheld = record::withheld_by(options.job_file, options.out);
    const auto is_member = [](const runtime::JobSpec& job) { return !job.values.empty(); };
    if (is_regular_file(options.job_file) && std::ranges::any_of(file.jobs, is_member)) {
        const record::SubmissionRow source = load_job_file(options.job_file);
        withheld |= withheld_by_submission(source, sweep_tables_of(source), options.out);
    }
    return withheld;
}

runtime::RunSpec spec_of(LegCommand command, const RunOptions& options) {
    JobFile& file = command.file;
    runtime::RunSpec spec{
        .command = command.kind,
        .job_file = options.job_file.empty()
                        ? ""
                        : valid_utf8(absolute(options.job_file).lexically_normal().string()),
        .folder = {options.out},
        .withheld = options.is_dry_run ? 0 : command.withheld | withheld_by_sources(options, file),
        .resume = options.resume,
        .is_dry_run = options.is_dry_run,
        .jobs = std::move(file.jobs),
        .open_templates = std::move(file.open_templates),
        .make_controller = std::move(command.make_controller),
        .keep_open = options.keep_open,
        .site_from_file = std::move(file.site),
        .site_from_options = site_in(options.site_options),
        .budget = options.budget,
        .time_limit = options.time_limit,
        .policy = options.policy,
        .history = runtime::History(options.history),
        .scoring = read_scoring(options),
        .slots_per_node = options.slots_per_node};
    spec.budget.from_file = std::move(file.budget);
    if (const auto& path = options.topology) {
        spec.apply_topology = [topology = *path](Cluster& cluster) {
            TopologyFile(topology).apply_to(cluster);
        };
    }
    return spec;
}

void announce(const runtime::Session& session, const RunOptions& options, Time now) {
    const runtime::JobTable& jobs = session.jobs();
    std::size_t queued = 0;
    std::size_t over = 0;
    int attempt = 0;
    for (const JobId id : jobs.ids()) {
        if (!jobs[id].is_given()) continue;
        ++(jobs[id].is_unfinished() ? queued : over);
        attempt = jobs[id].attempts;
    }
    const std::optional<Time>& limit = options.time_limit;
    print_status(
        fmt::format("berth: {} for {} on {}{}{}\n", counted(queued, "job"),
                    analysis::describe_devices(session.cluster()),
                    counted(session.cluster().nodes.size(), "node"),
                    limit ? ", within " + analysis::duration(std::max(0.0, *limit - now)) : "",
                    over > 0 ? fmt::format("; {} ended before the run was resumed", over) : ""));
    if (options.keep_open && !options.is_dry_run) {
        print_status(
            fmt::format("berth: it stays open for berth submit {0} -- COMMAND, until berth cancel "
                        "{0} --close\n",
                        shell_quote(options.out.string())));
    }
    if (options.command && over == 0 && !options.is_dry_run) {
        print_status(where_output_goes(options, attempt));
    }
}

ExitStatus show_dry_run(runtime::Session& session, Format format) {
    std::optional<runtime::DryRunInput> input = session.dry_run();
    if (!input) return ExitStatus::stopped_early;
    const runtime::JobTable& jobs = session.jobs();
    const Plan plan{input->model, input->score_sources, input->policy,
                    [&](JobId id) { return jobs[id].is_given() ? jobs[id].spec.name : ""; },
                    [&](JobId id) { return jobs[id].spec.command_text(); }};
    (format == Format::json ? print_plan_as_json : print_plan_as_text)(plan,
                                                                       std::move(input->requests));
    return ExitStatus::done;
}

void show_report(const RunOptions& options, std::string (*as_json)(const analysis::Report&)) try {
    release_free_memory();  // the report is as large as the run was
    const record::RunFolder folder{options.out};
    const std::string name = shell_quote(folder.root.string());
    // A leg that stops early leaves a large record in segments. Its report could outlast the time
    // limit.
    if (options.format != Format::json && exists(folder.segments())) {
        print_result("\n" + analysis::closing_summary(record::RunWatch(folder).state(), name));
        return;
    }
    std::vector<analysis::RunCosts> runs;
    runs.push_back(analysis::costs_of(
        record::RecordReader(folder.root), {}, {}, analysis::Steps::read,
        options.format == Format::json ? record::Particulars::kept : record::Particulars::dropped));
    const analysis::Report report(std::move(runs));
    if (options.format == Format::json) {
        print_result(as_json(report));
    } else {
        print_result(fmt::format(
            "\n{}\nRecord (HDF5): {}\nLogs:          {}\nThis report:   berth report {}\n",
            analysis::short_report(report), folder.record().string(), folder.logs().string(),
            name));
    }
} catch (const std::exception& error) {
    // As on a full disk. How the jobs fared is still the status.
    print_warning(fmt::format("the report cannot be shown: {}", error.what()));
}

std::string how_to_go_on(const runtime::Stop& stop, const RunOptions& options) {
    return fmt::format(
        "berth: It stopped because {}. To go on, run it again with {}--out {} --resume\n",
        on_one_line(stop.cause),
        stop.reason == record::StopReason::budget ? "a larger budget and " : "",
        shell_quote(options.out.string()));
}

/// Two lines, in place of the report.
void close_attached(AttachedConsole& console, const runtime::LegResult& result,
                    const RunOptions& options, Time leg_start) {
    try {
        console.say(how_it_ended({options.out}, console.job(), leg_start));
    } catch (const std::exception& error) {
        console.say(fmt::format("berth: warning: the record cannot be read: {}\n", error.what()));
    }
    console.say(result.outcome == runtime::Outcome::stopped_early
                    ? how_to_go_on(result.stop, options)
                    : fmt::format("berth: its logs and record are in {0}; see berth report {0}\n",
                                  on_one_line(shell_quote(options.out.string()))));
    console.flush();
}

std::unique_ptr<runtime::Observer> observer_for(AttachedConsole* console,
                                                const RunOptions& options) {
    if (console != nullptr) return std::make_unique<QuietProgress>(*console, options.out);
    return std::make_unique<Progress>(options.out);
}

}  // namespace

ExitStatus run_leg(LegCommand command, const RunOptions& options, runtime::Workers& workers,
                   const runtime::Now& now) {
    const auto as_json = command.report_as_json;
    const record::RunKind kind = command.kind;
    AttachedConsole* const console = command.console;
    const Time start = now();
    runtime::LegResult result;
    {
        JobFileSubmissions submissions(command.file, options.out);
        runtime::RunSpec spec = spec_of(std::move(command), options);
        if (kind != record::RunKind::tune) spec.submissions = &submissions;
        const std::unique_ptr<runtime::Observer> progress = observer_for(console, options);
        runtime::Session session(std::move(spec), workers, now, *progress);
        if (kind == record::RunKind::run && console == nullptr) announce(session, options, now());
        if (options.is_dry_run) return show_dry_run(session, options.format);
        note_as_latest_run(options.out);
        result = session.run();
    }
    if (console != nullptr) close_attached(*console, result, options, start);
    if (console == nullptr || options.format == Format::json) show_report(options, as_json);
    if (result.outcome != runtime::Outcome::stopped_early) {
        return result.outcome == runtime::Outcome::succeeded ? ExitStatus::done
                                                             : ExitStatus::failed;
    }
    if (console == nullptr) print_status(how_to_go_on(result.stop, options));
    return ExitStatus::stopped_early;
}

}  // namespace berth::launcher
