// The man pages and the completion come from each command's own syntax, so they cannot fall behind.
#include <algorithm>

#include <fmt/format.h>

#include "analysis/text/csv.hpp"
#include "base/text.hpp"
#include "launcher/commands/command_line.hpp"
#include "launcher/commands/commands.hpp"
#include "launcher/terminal/console.hpp"

namespace berth::launcher {
namespace {

Syntax manual_syntax() {
    return {"manual",
            "",
            "Writes what an installation has beside the program. cmake --install does both.",
            {{"man", "DIR", "write a man page for each command there"},
             {"completion", nullptr, "print the completion for bash"}},
            "source <(berth manual --completion)"};
}

Syntax syntax_of(const Command& command) {
    try {
        std::ignore = command.run({"--help"});
    } catch (const HelpWanted& help) {
        return help.syntax;
    }
    throw std::logic_error("a command has no help");
}

std::string page_name(const Command& command) {
    std::string name = fmt::format("berth-{}", command.name);
    std::ranges::replace(name, ' ', '-');
    return name;
}

std::string roff(std::string_view text) {
    std::string safe;
    for (const char letter : text) {
        if (is_among(letter, ".'") && (safe.empty() || safe.back() == '\n')) safe += "\\&";
        if (is_among(letter, "-\\")) safe += '\\';
        safe += letter;
    }
    return safe;
}

std::string page(std::string_view name, std::string_view summary, std::string_view usage,
                 std::string_view body, std::string_view example) {
    return fmt::format(
        ".TH {0} 1 \"\" \"berth " BERTH_VERSION
        "\"\n.ad l\n.nh\n.SH NAME\n{0} \\- {1}\n.SH SYNOPSIS\n.B berth\n{2} [options]\n"
        "{3}.SH EXAMPLE\n{4}\n.SH EXIT STATUS\n0 if it is done, 1 if a job failed or a target "
        "cannot be met, 2 for "
        "bad usage or input, and 75 if a run stopped early and can be resumed.\n.SH SEE ALSO\n"
        ".BR berth (1),\nand the manual in share/doc/berth.\n",
        roff(name), roff(summary), roff(trim(usage)), body, roff(example));
}

void write_pages(const std::filesystem::path& folder) {
    create_directories(folder);
    std::string overview = ".SH COMMANDS\n";
    for (const Command& command : commands) {
        const Syntax its = syntax_of(command);
        std::string body = fmt::format(".SH DESCRIPTION\n{}\n.SH OPTIONS\n", roff(its.summary));
        for (const auto& [name, value, help] : its.options) {
            body += fmt::format(".TP\n\\fB\\-\\-{}\\fR \\fI{}\\fR\n{}\n", roff(name),
                                roff(value == nullptr ? "" : value), roff(help));
        }
        const std::string name = page_name(command);
        analysis::write_file(
            folder / (name + ".1"),
            page(name, command.summary, fmt::format("{} {}", its.command, its.operands), body,
                 its.example));
        overview += fmt::format(".TP\n.BR {} (1)\n{}\n", roff(name), roff(command.summary));
    }
    analysis::write_file(folder / "berth.1",
                         page("berth", what_berth_is, "COMMAND", overview, first_example));
}

std::string completion() {
    std::string names;
    std::string simulations = "jobs";
    std::string cases;
    for (const Command& command : commands) {
        const std::vector<std::string_view> words = split(command.name);
        (words.size() == 1 ? names : simulations) += fmt::format(" {}", words.back());
        std::string options = "--help";
        for (const Option& option : syntax_of(command).options) {
            options += fmt::format(" --{}", option.name);
        }
        cases.insert(0, fmt::format("            '{} '*) words='{}' ;;\n", command.name,
                                    options));  // the longer names first
    }
    return fmt::format(R"(_berth() {{
    local typed=${{COMP_WORDS[COMP_CWORD]}} words=
    if ((COMP_CWORD == 1)); then
        words='--help --version{}'
    elif [[ $COMP_CWORD == 2 && ${{COMP_WORDS[1]}} == simulate ]]; then
        words='{}'
    elif [[ $typed == -* ]]; then
        case "${{COMP_WORDS[1]}} ${{COMP_WORDS[2]}} " in
{}        esac
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$typed")
}}
complete -o default -F _berth berth
)",
                       names, simulations, cases);
}

}  // namespace

ExitStatus manual_command(const Arguments& arguments) {
    const CommandLine line(manual_syntax(), arguments);
    line.require_no_operands();
    if (!line.has("man") && !line.has("completion")) line.reject("give --man or --completion");
    if (const auto folder = line.text("man")) write_pages(*folder);
    if (line.has("completion")) print_result(completion());
    return ExitStatus::done;
}

}  // namespace berth::launcher
