#include "launcher/input/job_file.hpp"
#include "launcher/status/request.hpp"

namespace berth {

ExitStatus submit_command(const Arguments& arguments) {
    const CommandLine line(
        {"submit",
         "DIR FILE",
         "Adds the jobs of a job file to the live run in DIR: all of them, or on a fault none. "
         "They\n"
         "may come after its other jobs, and they get the run's environment, not this shell's.",
         {format_option},
         "berth submit exp1 more.toml"},
        arguments);
    if (line.operands().size() != 2) line.reject("name the run's folder, and then one job file");
    const Format format = line.format();
    send_request(line.operands()[0], load_job_file(line.operands()[1]), format,
                 "add the jobs to its job file, and run that with --resume");
    return ExitStatus::done;
}

}  // namespace berth
