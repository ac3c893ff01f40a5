#include "launcher/config/hydra_calls.hpp"

#include <algorithm>
#include <cctype>

#include <fmt/format.h>

#include "base/text.hpp"
#include "launcher/config/script_calls.hpp"
#include "runtime/jobs/folder_placeholders.hpp"

namespace berth::launcher {
namespace {

/// What comes before the "=" of a word such as "lr=0.1" or "+trainer.out=x"; else empty.
std::string_view override_key(std::string_view word) {
    const std::size_t equals = word.find('=');
    const std::string_view key = word.substr(0, equals == std::string_view::npos ? 0 : equals);
    const auto may_be_in_key = [](char letter) {
        return std::isalnum(static_cast<unsigned char>(letter)) != 0 || is_among(letter, "_-./@+~");
    };
    return std::ranges::all_of(key, may_be_in_key) && !key.starts_with('-') ? key : "";
}

bool is_folder_placeholder(std::string_view name) {
    return name == "job_dir" || name.starts_with(runtime::dir_prefix);
}

/// One program's call, as the shell would split it, and what is to change in it.
struct Call {
    CommandWords words;
    CommandWords typed;  ///< With their quotes, if the command is a string.
    bool is_for_shell = false;
    std::map<std::size_t, runtime::Template> replaced;  ///< As they are to be typed.
    std::size_t added_at = 0;
    CommandWords added;
};

ScriptEdits edits_of(const runtime::Template& script, const std::function<void(Call&)>& amend) {
    const runtime::ShellOutline outline =
        runtime::outline_of(script.text).value_or(runtime::ShellOutline{});
    ScriptEdits edits;
    for (const runtime::SimpleCommand& command : outline.commands) {
        Call call{.words = unquoted_words(script, command), .is_for_shell = true};
        for (const runtime::TextSpan span : command.words) {
            call.typed.push_back(part_of(script, span));
        }
        amend(call);
        for (auto& [at, word] : call.replaced) {
            edits[command.words[at].begin] = {call.typed[at].text.size(), std::move(word)};
        }
        for (const runtime::Template& word : call.added) {
            runtime::Template& inserted = edits[command.words[call.added_at - 1].end].inserted;
            inserted.text += " \"" + word.text + '"';
            inserted.names.insert(inserted.names.end(), word.names.begin(), word.names.end());
        }
    }
    return edits;
}

/// Shows `amend` each call in the job's command, and puts its changes in `placed_command`.
void amend_calls(runtime::JobTemplate& job, const std::function<void(Call&)>& amend) {
    if (job.workload) return;
    runtime::CommandTemplate command = command_so_far(job);
    auto* words = std::get_if<CommandWords>(&command);
    auto* script =
        words != nullptr ? inner_script(*words) : std::get_if<runtime::Template>(&command);
    if (script == nullptr) {
        Call call{*words, *words};
        amend(call);
        if (call.replaced.empty() && call.added.empty()) return;
        for (auto& [at, word] : call.replaced) (*words)[at] = std::move(word);
        words->insert(words->begin() + static_cast<std::ptrdiff_t>(call.added_at),
                      call.added.begin(), call.added.end());
    } else {
        const ScriptEdits edits = edits_of(*script, amend);
        if (edits.empty()) return;
        apply_edits(edits, *script);
    }
    job.placed_command = std::move(command);
}

/// Where the job's relative paths lead to its scripts.
std::filesystem::path folder_of_scripts(const runtime::JobTemplate& job) {
    return job.cwd.names.empty() ? job.base / job.cwd.text : job.base;
}

/// Quotes let Hydra read any path, so an app that is surely its own needs no link.
std::optional<runtime::Template> with_quoted_value(const Call& call, std::size_t at) {
    const runtime::Template& word = call.words[at];
    const std::size_t value = word.text.find('=') + 1;
    if (word.text.find_first_of("$`\\\"'*?~,()[]{}", value) != std::string::npos) {
        return std::nullopt;
    }
    const char* outer = call.is_for_shell ? "\"" : "";
    return runtime::Template{
        fmt::format("{0}{1}'{2}'{0}", outer, word.text.substr(0, value), word.text.substr(value)),
        word.names};
}

/// Whether the value reaches the program in quotes of the user's own.
bool has_own_quotes(const Call& call, std::size_t at) {
    const std::string& typed = call.typed[at].text;
    if (!call.is_for_shell) return typed.find_first_of("'\"") != std::string::npos;
    return is_among('\'', typed) && is_among('"', typed);
}

/// Whether the word, or one of the script's that it is, may be an override that takes a folder.
/// Variables are named in capitals, and some programs' settings only look like overrides.
bool may_be_override(std::string_view program, std::string_view word) {
    const bool takes_none = is_listed(
        file_name(program), "awk dd declare echo export local make printf readonly sed test");
    return std::ranges::any_of(
        is_listed(file_name(program), "sh bash") ? split(word) : Words{word},
        [&](std::string_view part) {
            const std::string_view key = override_key(part);
            const bool has_lower_case = std::ranges::any_of(
                key, [](unsigned char letter) { return std::islower(letter) != 0; });
            return is_among(runtime::Template::mark, part) &&
                   (key.starts_with("hydra.") || (has_lower_case && !takes_none));
        });
}

void spell_folders_in(Call& call, const std::filesystem::path& folder, HydraApps& apps) {
    const auto names_a_folder = [](const runtime::Template& word) {
        return std::ranges::any_of(word.names, is_folder_placeholder);
    };
    if (std::ranges::none_of(call.words, names_a_folder)) return;
    const std::optional<ScriptCall> script = script_in(call.words, folder);
    const HydraUse use = script ? apps.use_in(script->file) : HydraUse{};

    // Assignments before the program are the shell's.
    std::size_t program = 0;
    while (program + 1 < call.words.size() && !override_key(call.words[program].text).empty()) {
        ++program;
    }
    for (std::size_t at = (script ? script->word : program) + 1; at < call.words.size(); ++at) {
        const runtime::Template& word = call.words[at];
        if (!names_a_folder(word) || has_own_quotes(call, at)) continue;
        const bool is_override = use.is_app && !override_key(word.text).empty();
        if (auto quoted = is_override ? with_quoted_value(call, at) : std::nullopt) {
            call.replaced[at] = std::move(*quoted);
        } else if (is_override || use.writes_overrides ||
                   may_be_override(call.words[program].text, word.text)) {
            for (std::string& name : (call.replaced[at] = call.typed[at]).names) {
                if (is_folder_placeholder(name)) name.insert(0, runtime::link_prefix);
            }
        }
    }
}

void give_job_folder_in(Call& call, const std::filesystem::path& folder, HydraApps& apps) {
    const std::optional<ScriptCall> script = script_in(call.words, folder);
    if (!script) return;
    if (const HydraUse& use = apps.use_in(script->file); !use.is_app || use.has_output_group) {
        return;
    }

    // Python's argparse takes overrides only in one unbroken row, so this one joins any others.
    call.added_at = call.words.size();
    bool has_config_dir = false;
    for (std::size_t at = script->word + 1; at < call.words.size(); ++at) {
        const std::string& word = call.words[at].text;
        const std::string& before = call.words[at - 1].text;
        const std::string_view key = override_key(word);
        if (is_listed(key, "hydra.run.dir hydra/output hydra.searchpath")) return;
        has_config_dir |= is_listed(word.substr(0, word.find('=')), "--config-dir -cd");
        const bool is_options_value = before.starts_with('-') && !is_among('=', before) &&
                                      !is_listed(before, "-m --multirun");
        if (!key.empty() || (!word.starts_with('-') && !is_options_value)) call.added_at = at + 1;
    }
    // Hydra takes only one --config-dir.
    const runtime::Template configs{{runtime::Template::mark},
                                    {std::string(runtime::hydra_configs_placeholder)}};
    call.added = {{std::string(runtime::hydra_output_choice)}};
    if (has_config_dir) {
        call.added.push_back({"hydra.searchpath=['file://" + configs.text + "']", configs.names});
    } else {
        call.added.push_back({"--config-dir=" + configs.text, configs.names});
    }
}

}  // namespace

void spell_folders_for_hydra(runtime::JobTemplate& job, HydraApps& apps) {
    amend_calls(job, [&](Call& call) { spell_folders_in(call, folder_of_scripts(job), apps); });
}

void give_hydra_the_job_folder(runtime::JobTemplate& job, HydraApps& apps) {
    amend_calls(job, [&](Call& call) { give_job_folder_in(call, folder_of_scripts(job), apps); });
}

}  // namespace berth::launcher
