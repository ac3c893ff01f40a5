#include "analysis/report/formats.hpp"
#include "launcher/commands/as_coordinator.hpp"
#include "launcher/commands/run_leg.hpp"
#include "record/secrets/secrets.hpp"

namespace berth::launcher {

ExitStatus run_command(const Arguments& arguments) {
    const RunOptions options = parse_run_options(arguments);
    // The program names the job and the run's folder.
    if (options.command && !record::secrets_in(options.command->argv.front()).empty()) {
        throw UsageError(
            "the command starts with a secret, where its program should be; export the variable "
            "before berth, and give each argument as a word of its own");
    }
    const auto coordinate = [&](runtime::Workers& workers, const runtime::Now& now) {
        JobFile jobs = options.command ? job_file_for(*options.command)
                                       : read_job_file(options.job_file,
                                                       options.site_options.text("time-zone"));
        return run_leg({record::RunKind::run, std::move(jobs), {}, analysis::json_report}, options,
                       workers, now);
    };
    return as_coordinator(coordinate, options.heartbeat_timeout);
}

}  // namespace berth::launcher
