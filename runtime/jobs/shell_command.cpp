#include "runtime/jobs/shell_command.hpp"

#include <algorithm>
#include <cctype>
#include <utility>

#include "base/text.hpp"
#include "runtime/jobs/shell_script.hpp"
#include "runtime/jobs/strict_script.hpp"

namespace berth::runtime {
namespace {

/// Keywords and builtins of sh, dash and bash, and assignments. `true` and `false` are left out,
/// as the programs of those names do just the same.
bool only_a_shell_can_run(std::string_view program) {
    static const auto builtins = split(
        "! . : [ [[ { } alias bg break builtin case cd command continue declare do done echo elif "
        "else "
        "esac eval exec exit export fc fg fi for function getopts hash if jobs kill let local "
        "module printf "
        "pwd read readonly return select set shift source test then time times trap type typeset "
        "ulimit "
        "umask unalias unset until wait while");
    return is_among('=', program) || std::ranges::count(builtins, program) > 0;
}

}  // namespace

std::optional<std::vector<Template>> plain_words(const Template& command) {
    std::vector<Template> words;
    auto name = command.names.begin();
    bool in_word = false;
    char quote = ' ';
    for (const char letter : trim(command.text)) {
        const bool bare = quote == ' ';
        if (bare && is_among(letter, " \t")) {
            in_word = false;
            continue;
        }
        if (quote != '\'' && is_among(letter, "$`\\")) return std::nullopt;
        if (bare && is_among(letter, in_word ? "|&;<>()*?[\n" : "|&;<>()*?[\n#~")) {
            return std::nullopt;
        }

        if (!std::exchange(in_word, true)) words.emplace_back();
        if (!bare && letter == quote) {
            quote = ' ';
        } else if (bare && is_among(letter, "'\"")) {
            quote = letter;
        } else {
            words.back().text += letter;
            if (letter == Template::mark) words.back().names.push_back(*name++);
        }
    }
    if (quote != ' ') return std::nullopt;
    return words;
}

bool runs_without_shell(const Template& command) {
    const auto words = plain_words(command);
    return words && !words->empty() && !only_a_shell_can_run(words->front().text);
}

std::vector<std::string> strict_shell_argv(std::string script) {
    auto [preamble, body] = strict_script(std::move(script));
    if (preamble.empty()) return {"/bin/sh", "-ec", std::move(body)};
    return {"/bin/bash", "--posix", "-ec", preamble + body};
}

std::vector<std::string> shell_argv(const Template& command, const PlaceholderValues& value_of) {
    std::vector<std::string> argv;
    for (const Template& word : plain_words(command).value_or(std::vector<Template>{})) {
        argv.push_back(word.fill(value_of));
    }
    if (!argv.empty() && !only_a_shell_can_run(argv.front())) return argv;
    return strict_shell_argv(shell_script(command, value_of));
}

}  // namespace berth::runtime
