#include "analysis/report/formats.hpp"
#include "launcher/commands/as_coordinator.hpp"
#include "launcher/commands/run_leg.hpp"
#include "runtime/transport/launcher.hpp"

namespace berth::launcher {
namespace {

LoneJob lone_job_of(const runtime::JobTemplate& job) {
    const Demand& demand = job.needs.request.demand;
    return job.needs_one_node ? LoneJob{1, demand.slots}
                              : LoneJob{demand.ranks(), demand.slots_per_rank};
}

/// The command has the user's streams and, unless it asks otherwise, all the cores.
ExitStatus run_alone(const OneCommand& command, const RunOptions& options) {
    open_closed_streams();
    std::optional<AttachedConsole> console;
    if (!options.is_dry_run && runtime::launched_rank(current_environment()).value_or(0) == 0) {
        console.emplace(options.format == Format::json);
    }
    const auto coordinate = [&](runtime::WorkerPool& workers, const runtime::Now& now) {
        LegCommand leg{record::RunKind::run, job_file_for(command), {}, analysis::json_report};
        const runtime::JobTemplate& job = *leg.file.jobs.front().job_template;
        if (!job.cores_per_rank) workers.lay_out_for(lone_job_of(job));
        if (console) {
            console->take(leg.file.jobs.front());
            leg.console = &*console;
            workers.attach(*console);
        }
        return run_leg(std::move(leg), options, workers, now);
    };
    return as_coordinator(coordinate, options.heartbeat_timeout);
}

}  // namespace

ExitStatus run_command(const Arguments& arguments) {
    const RunOptions options = parse_run_options(arguments);
    if (options.command && !options.keep_open) return run_alone(*options.command, options);
    const auto coordinate = [&](runtime::Workers& workers, const runtime::Now& now) {
        JobFile jobs;
        if (options.command) {
            jobs = job_file_for(*options.command);
        } else if (!options.job_file.empty() || !options.keep_open) {
            jobs = read_job_file(options.job_file, options.site_options.text("time-zone"));
        }
        return run_leg({record::RunKind::run, std::move(jobs), {}, analysis::json_report}, options,
                       workers, now);
    };
    return as_coordinator(coordinate, options.heartbeat_timeout);
}

}  // namespace berth::launcher
