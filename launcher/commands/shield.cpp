#include "runtime/process/shield.hpp"

#include "launcher/commands/command.hpp"
#include "launcher/commands/command_line.hpp"

namespace berth::launcher {

ExitStatus shield_command(const Arguments& arguments) {
    // The command's own options are not for berth to read.
    const bool has_option = !arguments.empty() && arguments.front().starts_with('-');
    const CommandLine line({"shield",
                            "COMMAND...",
                            "Runs mpirun, or one of its daemons, so that SIGTERM reaches berth's "
                            "workers instead of it.\n"
                            "mpirun would kill them within a second. The batch scripts use this, "
                            "so that jobs get their\n"
                            "whole grace when an allocation is cancelled or preempted.",
                            {},
                            "berth shield mpirun berth run jobs.toml --out exp1"},
                           has_option ? Arguments{arguments.front()} : Arguments{});
    if (arguments.empty() || has_option) line.reject("name the command to run");
    return static_cast<ExitStatus>(runtime::run_shielded(arguments));
}

}  // namespace berth::launcher
