#include "launcher/config/script_calls.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "launcher/config/launcher_calls.hpp"
#include "runtime/jobs/folder_placeholders.hpp"
#include "runtime/jobs/shell_command.hpp"

namespace berth::launcher {
namespace {

bool is_interpreter(std::string_view program) {
    return program.starts_with("python") ||
           is_listed(program, "Rscript bash dash ipython julia lua node perl ruby sh zsh");
}

bool is_plain_file(const std::filesystem::path& path) {
    std::error_code unreadable;
    return is_regular_file(path, unreadable);
}

std::optional<ScriptCall> module_in(const CommandWords& words, std::size_t at,
                                    const std::filesystem::path& folder) {
    std::string path = words[at].text;
    if (!runtime::is_parameter_name(path)) return std::nullopt;
    std::ranges::replace(path, '.', '/');
    for (const char* ending : {".py", "/__main__.py"}) {
        if (auto file = folder / (path + ending); is_plain_file(file)) {
            return ScriptCall{at, std::move(file), true};
        }
    }
    return std::nullopt;
}

std::optional<ScriptCall> file_in(const CommandWords& words, std::size_t at,
                                  const std::filesystem::path& folder) {
    if (!words[at].names.empty() || !is_plain_file(folder / words[at].text)) return std::nullopt;
    return ScriptCall{at, folder / words[at].text};
}

/// Past the options of the interpreter whose arguments start at `at`.
std::optional<ScriptCall> interpreted_in(const CommandWords& words, std::size_t at,
                                         const std::filesystem::path& folder) {
    for (; at < words.size() && words[at].text.starts_with('-'); ++at) {
        const std::string& option = words[at].text;
        if (is_listed(option, "-c -")) return std::nullopt;
        if (option == "-m" && at + 1 < words.size()) return module_in(words, at + 1, folder);
        if (is_listed(option, "-W -X -o -t")) ++at;
    }
    return at < words.size() ? file_in(words, at, folder) : std::nullopt;
}

/// Past assignments and programs that only run another, from the word at `at` on.
std::optional<ScriptCall> run_by(const CommandWords& words, std::size_t at,
                                 const std::filesystem::path& folder) {
    std::string_view runner;
    for (; at < words.size(); ++at) {
        const std::string_view word = words[at].text;
        const std::string_view before = at > 0 ? std::string_view(words[at - 1].text) : "";
        if (is_among('=', word) || word.starts_with('-')) continue;
        const std::string_view program = file_name(word);
        if (is_interpreter(program)) return interpreted_in(words, at + 1, folder);
        if (word.ends_with(".py") && !runner.empty()) return file_in(words, at, folder);
        if (is_runners_own(runner, before, word)) continue;
        if (!runs_another(program)) {
            return is_among('/', word) ? file_in(words, at, folder) : std::nullopt;
        }
        runner = program;
    }
    return std::nullopt;
}

/// A list of words as a script that runs them.
runtime::Template script_of(const CommandWords& words) {
    runtime::Template script;
    for (const runtime::Template& word : words) {
        script.text += (script.text.empty() ? "" : " ") + shell_quote(word.text);
        script.names.insert(script.names.end(), word.names.begin(), word.names.end());
    }
    return script;
}

/// Only the job's shell can tell what its folder holds once its setup has run.
ScriptEdits edits_to_find_scripts(const runtime::Template& script,
                                  const std::filesystem::path& base) {
    const runtime::Template base_folder{{runtime::Template::mark},
                                        {std::string(runtime::base_placeholder)}};
    const runtime::ShellOutline outline =
        runtime::outline_of(script.text).value_or(runtime::ShellOutline{});
    ScriptEdits edits;
    bool runs_a_module = false;
    for (const runtime::SimpleCommand& command : outline.commands) {
        const CommandWords words = unquoted_words(script, command);
        const std::optional<ScriptCall> call = script_in(words, base);
        if (!call || words[call->word].text.starts_with('/')) continue;
        runs_a_module |= call->is_module;
        if (call->is_module) continue;
        const runtime::TextSpan span = command.words[call->word];
        edits[span.begin].inserted = {fmt::format(R"sh("$(test -e {} || printf %s/ {})")sh",
                                                  span.in(script.text), base_folder.text),
                                      base_folder.names};
    }
    if (runs_a_module) {
        runtime::Template& first = edits[0].inserted;
        first.text.insert(
            0, R"(export PYTHONPATH="${PYTHONPATH:+$PYTHONPATH:}")" + base_folder.text + "; ");
        first.names.push_back(base_folder.names.front());
    }
    return edits;
}

}  // namespace

std::optional<ScriptCall> script_in(const CommandWords& words,
                                    const std::filesystem::path& folder) {
    std::size_t at = 0;
    if (const std::optional<LauncherCall> call = launcher_call_in(words)) {
        // accelerate's script may have been taken for the value of an option that berth added.
        at = call->script_word - (words[call->script_word - 1].text.ends_with(".py") ? 1 : 0);
        if (at < words.size() && words[at].text.ends_with(".py")) return file_in(words, at, folder);
        if (at < words.size() && call->find("m module")) return module_in(words, at, folder);
    }
    return run_by(words, at, folder);
}

void find_scripts_from_job_folder(runtime::JobTemplate& job) {
    if (job.workload || !job.cwd.text.starts_with(runtime::Template::mark)) return;
    const std::string& folder = job.cwd.names.front();
    if (folder != "job_dir" && !folder.starts_with(runtime::dir_prefix)) return;

    const runtime::CommandTemplate& command = command_so_far(job);
    const auto* words = std::get_if<CommandWords>(&command);
    runtime::Template script = words != nullptr ? script_of(*words) : std::get<0>(command);
    // What needed no shell takes the shell's place, so that signals still reach it.
    if (words != nullptr || runtime::runs_without_shell(script)) {
        script.text = "exec " + std::string(trim(script.text));
    }
    const ScriptEdits edits = edits_to_find_scripts(script, job.base);
    if (edits.empty()) return;
    apply_edits(edits, script);
    job.placed_command = std::move(script);
}

}  // namespace berth::launcher
