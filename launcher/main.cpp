#include <malloc.h>

#include <algorithm>

#include <fmt/format.h>

#include "launcher/commands/command_line.hpp"
#include "launcher/commands/commands.hpp"
#include "launcher/terminal/console.hpp"
#include "runtime/transport/launcher.hpp"

namespace berth::launcher {
namespace {

std::string overview() {
    std::string text =
        fmt::format("berth {}.\n\nUsage: berth COMMAND [options]\n\nCommands:\n", what_berth_is);
    for (const Command& command : commands) {
        text += fmt::format("  {:<17}{}\n", command.name, command.summary);
    }
    return fmt::format(
        "{}\nberth COMMAND --help explains one, and berth --version gives the version.\n\n"
        "Example:\n  {}\n",
        text, first_example);
}

/// Takes its name off the arguments.
const Command& take_command(Arguments& arguments) {
    for (std::ptrdiff_t words = std::min<std::ptrdiff_t>(2, std::ssize(arguments)); words > 0;
         --words) {
        const std::string name = arguments[0] + (words == 2 ? " " + arguments[1] : "");
        for (const Command& command : commands) {
            if (command.name != name) continue;
            arguments.erase(arguments.begin(), arguments.begin() + words);
            return command;
        }
    }
    Words names;
    std::ranges::transform(commands, std::back_inserter(names), &Command::name);
    throw UsageError(fmt::format("there is no command {}; {}", in_quotes(arguments[0]),
                                 suggest(arguments[0], names)));
}

ExitStatus dispatch(Arguments arguments, bool is_first_process) {
    if (arguments.empty()) throw UsageError("name a command\n\n" + overview());
    if (arguments.front() == "help") {
        arguments.erase(arguments.begin());
        arguments.emplace_back("--help");
    }
    if (arguments.front() == "--help" || arguments.front() == "-h") throw HelpWanted{overview()};
    if (arguments.front() == "--version") throw HelpWanted{"berth " BERTH_VERSION "\n"};
    const Command& command = take_command(arguments);
    return is_first_process || command.needs_every_process ? command.run(arguments)
                                                           : ExitStatus::done;
}

ExitStatus complain(const std::exception& error, ExitStatus status) {
    print_status(fmt::format("berth: {}\n", error.what()));
    return status;
}

/// Under a launcher only the first process answers for the command line. The others leave with 0,
/// or mpirun would kill it before it had spoken.
ExitStatus answer(Arguments arguments) {
    const bool is_first_process = runtime::launched_rank(current_environment()).value_or(0) == 0;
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
}  // namespace berth::launcher

int main(int argc, char** argv) {
#ifdef __GLIBC__
    // Left to itself, glibc raises this, and then keeps the large blocks that a long queue
    // outgrows.
    mallopt(M_MMAP_THRESHOLD, 1 << 18);
    mallopt(M_ARENA_MAX, 1);
#endif
    try {
        return static_cast<int>(berth::launcher::answer({argv + 1, argv + argc}));
    } catch (const std::exception& error) {
        return static_cast<int>(
            berth::launcher::complain(error, berth::launcher::ExitStatus::failed));
    }
}
