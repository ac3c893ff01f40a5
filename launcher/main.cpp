#include <malloc.h>

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "launcher/commands/command_line.hpp"
#include "launcher/output/console.hpp"
#include "runtime/control/launcher.hpp"

namespace berth {
namespace {

struct Command {
    std::string_view name;
    std::string_view summary;
    ExitStatus (*run)(const Arguments&);
    bool needs_every_process = false;
};

constexpr std::array commands{
    Command{"run", "queue, place and run the jobs of a job file", run_command, true},
    Command{"tune", "search for the best hyperparameters at the least cost", tune_command, true},
    Command{"status", "show a run's queue, slots, power and time left", status_command},
    Command{"logs", "print or follow what its jobs write", logs_command},
    Command{"submit", "add jobs to a live run", submit_command},
    Command{"cancel", "cancel jobs of a live run", cancel_command},
    Command{"profile", "measure every slot and link", profile_command, true},
    Command{"simulate", "compare scheduling or tuning policies in virtual time", simulate_command},
    Command{"report", "show the time, energy, cost and carbon of runs", report_command},
    Command{"estimate", "the same for a run that is only described", estimate_command},
};

std::string overview() {
    std::string text =
        "berth runs a pile of machine-learning jobs on an allocation of uneven devices.\n\n"
        "Usage: berth COMMAND [options]\n\nCommands:\n";
    for (const Command& command : commands) {
        text += fmt::format("  {:<10}{}\n", command.name, command.summary);
    }
    return text +
           "\nberth COMMAND --help explains one, and berth --version gives the version.\n\n"
           "Example:\n  mpirun berth run jobs.toml --out exp1\n";
}

ExitStatus dispatch(Arguments arguments, bool is_first_process) {
    if (arguments.empty()) throw UsageError("name a command\n\n" + overview());
    if (arguments.front() == "help" && arguments.size() > 1) arguments = {arguments[1], "--help"};
    const std::string name = arguments.front();
    if (name == "--help" || name == "-h" || name == "help") throw HelpWanted{overview()};
    if (name == "--version") throw HelpWanted{"berth " BERTH_VERSION "\n"};

    Words names;
    for (const Command& command : commands) {
        names.push_back(command.name);
        if (command.name != name) continue;
        if (!is_first_process && !command.needs_every_process) return ExitStatus::done;
        return command.run({arguments.begin() + 1, arguments.end()});
    }
    throw UsageError(
        fmt::format("there is no command {}; {}", in_quotes(name), suggest(name, names)));
}

ExitStatus complain(const std::exception& error, ExitStatus status) {
    print_status(fmt::format("berth: {}\n", error.what()));
    return status;
}

/// Under a launcher only the first process answers for the command line. The others leave with 0,
/// or mpirun would kill it before it had spoken.
ExitStatus answer(Arguments arguments) {
    const bool is_first_process = launched_rank(current_environment()).value_or(0) == 0;
    try {
        return dispatch(std::move(arguments), is_first_process);
    } catch (const HelpWanted& help) {
        if (is_first_process) print_result(help.text);
        return ExitStatus::done;
    } catch (const UsageError& error) {
        return is_first_process ? complain(error, ExitStatus::bad_input) : ExitStatus::done;
    } catch (const InputError& error) {
        return complain(error, ExitStatus::bad_input);
    }
}

}  // namespace
}  // namespace berth

int main(int argc, char** argv) {
#ifdef __GLIBC__
    // Left to itself, glibc raises this, and then keeps the large blocks that a long queue
    // outgrows.
    mallopt(M_MMAP_THRESHOLD, 1 << 18);
    mallopt(M_ARENA_MAX, 1);
#endif
    try {
        return static_cast<int>(berth::answer({argv + 1, argv + argc}));
    } catch (const std::exception& error) {
        return static_cast<int>(berth::complain(error, berth::ExitStatus::failed));
    }
}
