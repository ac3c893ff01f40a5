#include "analysis/report/formats.hpp"
#include "launcher/commands/as_coordinator.hpp"
#include "launcher/commands/run_leg.hpp"

namespace berth::launcher {

ExitStatus run_command(const Arguments& arguments) {
    const RunOptions options = parse_run_options(arguments);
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
