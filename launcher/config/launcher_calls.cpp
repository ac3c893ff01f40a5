#include "launcher/config/launcher_calls.hpp"

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "runtime/jobs/shell_command.hpp"
#include "runtime/jobs/shell_outline.hpp"

namespace berth::launcher {
namespace {

/// Python's argparse takes any start of a long option.
bool is_named(runtime::Launcher launcher, const LauncherOption& option, std::string_view names) {
    const bool may_be_short =
        option.typed.starts_with("--") && !option.name.empty() &&
        (launcher == runtime::Launcher::torchrun || launcher == runtime::Launcher::deepspeed);
    return std::ranges::any_of(split(names), [&](std::string_view name) {
        return may_be_short ? name.starts_with(option.name) : name == option.name;
    });
}

std::string_view options_without_value(runtime::Launcher launcher) {
    switch (launcher) {
        case runtime::Launcher::torchrun:
            return "m module no_python run_path standalone use_env virtual_local_rank";
        case runtime::Launcher::accelerate:
            return "cpu debug downcast_bf16 dynamo_use_dynamic dynamo_use_fullgraph "
                   "dynamo_use_regional_compilation enable_cpu_affinity "
                   "fp8_use_autocast_during_eval "
                   "ipex m module multi_gpu no_python no_tpu_cluster q quiet same_network tpu "
                   "tpu_cluster tpu_use_sudo use_deepspeed use_fsdp use_megatron_lm "
                   "use_parallelism_config use_xpu";
        case runtime::Launcher::deepspeed:
            return "bind_cores_to_rank elastic_training force_multi module no_local_rank no_python "
                   "no_ssh no_ssh_check q quiet save_pid";
        case runtime::Launcher::mpirun:
            return "allow_run_as_root bind_to_core bind_to_socket bycore bynode byslot "
                   "display_allocation display_map enable_recovery envall envnone genvall genvnone "
                   "l merge_stderr_to_stdout nooversubscribe oversubscribe pernode prepend_rank q "
                   "quiet report_bindings tag_output timestamp_output use_hwthread_cpus v verbose";
        case runtime::Launcher::srun: return "exact exclusive l label overlap pty u unbuffered";
    }
    return "";
}

/// Returns the first word after them.
std::size_t read_options(const CommandWords& words, std::size_t at, LauncherCall& call) {
    const auto is_option = [&](std::size_t word) { return words[word].text.starts_with('-'); };
    while (at < words.size() && is_option(at) && words[at].text != "--") {
        const runtime::Template& word = words[at];
        const bool is_joined_count =
            word.text.starts_with("-n") && to_integer(word.text.substr(2)).has_value();
        const std::size_t end = is_joined_count ? 2 : word.text.find('=');
        LauncherOption option{.typed = word.text.substr(0, end), .word = at++};
        option.name = option.typed.substr(option.typed.starts_with("--") ? 2 : 1);
        std::ranges::replace(option.name, '-', '_');
        if (end != std::string::npos) {
            option.value = {word.text.substr(is_joined_count ? end : end + 1), word.names};
        } else if (at < words.size() && !is_option(at) &&
                   !is_named(call.launcher, option, options_without_value(call.launcher))) {
            option.value = words[at++];
            const bool takes_two =
                option.name.ends_with("mca") || is_listed(option.name, "env genv");
            if (call.launcher == runtime::Launcher::mpirun && takes_two && at < words.size() &&
                !is_among('=', option.value.text)) {
                ++at;
            }
        }
        call.options.push_back(std::move(option));
    }
    return at;
}

/// Past assignments, Python's own options, and programs that only run another.
std::optional<LauncherCall> launcher_in(const CommandWords& words) {
    static const std::map<std::string_view, runtime::Launcher> launchers{
        {"torchrun", runtime::Launcher::torchrun},
        {"torch.distributed.run", runtime::Launcher::torchrun},
        {"torch.distributed.launch", runtime::Launcher::torchrun},
        {"accelerate-launch", runtime::Launcher::accelerate},
        {"accelerate.commands.launch", runtime::Launcher::accelerate},
        {"deepspeed", runtime::Launcher::deepspeed},
        {"deepspeed.launcher.runner", runtime::Launcher::deepspeed},
        {"mpirun", runtime::Launcher::mpirun},
        {"mpirun.mpich", runtime::Launcher::mpirun},
        {"mpirun.openmpi", runtime::Launcher::mpirun},
        {"mpiexec", runtime::Launcher::mpirun},
        {"mpiexec.hydra", runtime::Launcher::mpirun},
        {"mpiexec.mpich", runtime::Launcher::mpirun},
        {"mpiexec.openmpi", runtime::Launcher::mpirun},
        {"orterun", runtime::Launcher::mpirun},
        {"prterun", runtime::Launcher::mpirun},
        {"srun", runtime::Launcher::srun}};
    std::string_view runner;
    for (std::size_t at = 0; at < words.size(); ++at) {
        const std::string_view word = words[at].text;
        const std::string_view before = at > 0 ? std::string_view(words[at - 1].text) : "";
        if (is_among('=', word) || word.starts_with('-')) continue;
        if (is_listed(before, "-n --name -p --prefix --extra --with -W -X")) continue;
        const std::string_view program = file_name(word);
        if (is_listed(program, "accelerate accelerate.commands.accelerate_cli") &&
            at + 1 < words.size() && words[at + 1].text == "launch") {
            return LauncherCall{runtime::Launcher::accelerate, "accelerate launch", {}, at + 2};
        }
        if (const auto known = launchers.find(program); known != launchers.end()) {
            return LauncherCall{known->second, std::string(program), {}, at + 1};
        }
        if (word == "ds" && at == 0) return LauncherCall{runtime::Launcher::deepspeed, "ds", {}, 1};
        if (is_runners_own(runner, before, word)) continue;
        if (!runs_another(program)) break;
        runner = program;
    }
    return std::nullopt;
}

/// That span of the script, without any quotes that enclose the whole span.
runtime::Template inside_quotes(const runtime::Template& script, runtime::TextSpan span) {
    runtime::Template inside = part_of(script, span);
    if (inside.text.size() > 1 && is_among(inside.text.front(), "'\"")) {
        inside.text = inside.text.substr(1, inside.text.size() - 2);
    }
    return inside;
}

// NOLINTNEXTLINE(misc-no-recursion): one level deep
void amend_script(runtime::Template& script, const AmendCall& amend, bool looks_inside) {
    const std::optional<runtime::ShellOutline> outline = runtime::outline_of(script.text);
    if (!outline) return;
    ScriptEdits edits;
    for (const runtime::SimpleCommand& command : outline->commands) {
        CommandWords words = unquoted_words(script, command);
        if (const std::optional<LauncherCall> call = launcher_call_in(words)) {
            const auto [dropped, added] = amend(*call);
            if (dropped) {
                edits[command.words[*dropped].begin].removed =
                    command.words[*dropped].in(script.text).size();
            }
            runtime::Template& inserted = edits[command.words[call->script_word - 1].end].inserted;
            for (const runtime::Template& word : added) {
                inserted.text += " " + shell_quote(word.text);
                inserted.names.insert(inserted.names.end(), word.names.begin(), word.names.end());
            }
        } else if (const runtime::Template* word = looks_inside ? inner_script(words) : nullptr) {
            runtime::Template inner =
                inside_quotes(script, command.words[static_cast<std::size_t>(word - words.data())]);
            amend_script(inner, amend, false);
        }
    }
    apply_edits(edits, script);
}

void amend_words(CommandWords& words, const AmendCall& amend) {
    if (const std::optional<LauncherCall> call = launcher_call_in(words)) {
        const auto [dropped, added] = amend(*call);
        words.insert(words.begin() + static_cast<std::ptrdiff_t>(call->script_word), added.begin(),
                     added.end());
        if (dropped) words.erase(words.begin() + static_cast<std::ptrdiff_t>(*dropped));
    } else if (runtime::Template* script = inner_script(words)) {
        amend_script(*script, amend, false);
    }
}

}  // namespace

std::optional<LauncherCall> launcher_call_in(const CommandWords& words) {
    std::optional<LauncherCall> call = launcher_in(words);
    if (!call) return std::nullopt;
    call->script_word = read_options(words, call->script_word, *call);
    if (call->script_word < words.size()) call->script = words[call->script_word].text;
    if (call->launcher == runtime::Launcher::mpirun) {
        for (std::size_t at = call->script_word; at < words.size();) {
            at = words[at].text == ":" ? read_options(words, at + 1, *call) : at + 1;
        }
    }
    const bool only_asks = std::ranges::any_of(call->options, [](const LauncherOption& option) {
        return is_listed(option.name, "V h help info version");
    });
    return only_asks ? std::nullopt : call;
}

std::vector<LauncherOption> LauncherCall::all(std::string_view names) const {
    std::vector<LauncherOption> found;
    std::ranges::copy_if(options, std::back_inserter(found), [&](const LauncherOption& option) {
        return is_named(launcher, option, names);
    });
    return found;
}

std::optional<LauncherOption> LauncherCall::find(std::string_view names) const {
    std::vector<LauncherOption> found = all(names);
    if (found.empty()) return std::nullopt;
    return std::move(found.back());
}

void amend_launcher_calls(runtime::CommandTemplate& command, const AmendCall& amend) {
    if (auto* script = std::get_if<runtime::Template>(&command)) {
        amend_script(*script, amend, true);
    } else {
        amend_words(std::get<CommandWords>(command), amend);
    }
}

}  // namespace berth::launcher
