#include "runtime/jobs/job_argv.hpp"

#include <array>

#include <fmt/format.h>

#include "base/text.hpp"
#include "runtime/jobs/shell_command.hpp"
#include "runtime/jobs/shell_outline.hpp"
#include "runtime/jobs/shell_script.hpp"
#include "runtime/jobs/strict_script.hpp"

namespace berth::runtime {
namespace {

struct ShellFunction {
    std::string_view name;
    std::string_view definer;
};

/// What a login shell's start-up files define, and a job's shell may not have inherited.
constexpr std::array shell_functions{
    ShellFunction{"module", R"(. "${MODULESHOME:-/usr/share/modules}/init/bash")"},
    ShellFunction{"conda", R"sh(eval "$("${CONDA_EXE:-conda}" shell.bash hook)")sh"},
    ShellFunction{"micromamba", R"sh(eval "$("${MAMBA_EXE:-micromamba}" shell hook -s bash)")sh"},
};

Argv filled(const std::vector<Template>& words, const PlaceholderValues& value_of) {
    Argv argv;
    for (const Template& word : words) argv.push_back(word.fill(value_of));
    return argv;
}

/// In a wrapper that is a string, the last command takes the job's command as its arguments.
Argv wrapper_argv(const CommandTemplate& wrapper, const PlaceholderValues& value_of) {
    if (const auto* words = std::get_if<std::vector<Template>>(&wrapper)) {
        return filled(*words, value_of);
    }
    Template script = std::get<Template>(wrapper);
    if (const auto words = plain_words(script);
        words && (words->empty() || !is_among('=', words->front().text))) {
        return filled(*words, value_of);
    }
    script.text = trim(script.text);
    const std::optional<ShellOutline> outline = outline_of(script.text);
    const TextSpan last = outline && !outline->commands.empty() ? outline->commands.back().whole
                                                                : TextSpan{0, script.text.size()};
    script.text.insert(last.end, R"( "$@")");
    if (!std::string_view(script.text).substr(last.begin).starts_with("exec ")) {
        script.text.insert(last.begin, "exec env ");
    }
    Argv argv = strict_shell_argv(shell_script(script, value_of));
    argv.emplace_back("wrapper");
    return argv;
}

/// The setup runs in bash, since `source` and the tools above need it. The first line that fails
/// ends the rank, and every variable that is set reaches the command. The preamble shares the first
/// line, so that bash's line numbers are the user's.
Argv setup_argv(const Template& setup, const PlaceholderValues& value_of) {
    // A sourced file would take the command for its own arguments.
    std::string script = R"(berth_command=("$@"); set --; )";
    for (const auto& [name, definer] : shell_functions) {
        if (setup.text.find(name) == std::string::npos) continue;
        script += fmt::format(
            R"(declare -F {0} > /dev/null || {0}() {{ unset -f {0}; {1}; {0} "$@"; }}; )", name,
            definer);
    }
    const auto [preamble, body] = strict_script(shell_script(setup, value_of));
    script += fmt::format("{}set -ae; {}\nexec -- \"${{berth_command[@]}}\"", preamble, body);
    return {"/bin/bash", "-c", std::move(script), "setup"};
}

Argv joined(Argv first, Argv second) {
    if (first.empty()) return second;
    std::ranges::move(second, std::back_inserter(first));
    return first;
}

}  // namespace

Argv command_argv(const JobTemplate& job_template, const std::string& built_ins,
                  const PlaceholderValues& value_of) {
    const CommandTemplate& command =
        job_template.placed_command ? *job_template.placed_command : job_template.command;
    if (const auto* words = std::get_if<std::vector<Template>>(&command)) {
        return joined(job_template.workload ? Argv{built_ins, *job_template.workload} : Argv{},
                      filled(*words, value_of));
    }
    Template script = std::get<Template>(command);
    if (job_template.workload) {
        script.text.insert(0,
                           fmt::format("{} {} ", shell_quote(built_ins), *job_template.workload));
    }
    return shell_argv(script, value_of);
}

Argv with_setup_and_wrapper(const JobTemplate& job_template, Argv command,
                            const PlaceholderValues& value_of) {
    Argv wrapped = joined(wrapper_argv(job_template.wrapper, value_of), std::move(command));
    if (trim(job_template.setup.text).empty()) return wrapped;
    return joined(setup_argv(job_template.setup, value_of), std::move(wrapped));
}

}  // namespace berth::runtime
