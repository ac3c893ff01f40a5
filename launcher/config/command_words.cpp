#include "launcher/config/command_words.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::launcher {
namespace {

/// The names of the placeholders that stand from `offset` on.
auto names_from(const runtime::Template& script, std::size_t offset) {
    return script.names.begin() +
           std::ranges::count(std::string_view(script.text).substr(0, offset),
                              runtime::Template::mark);
}

}  // namespace

std::string_view file_name(std::string_view path) {
    return path.substr(path.rfind('/') + 1);
}

runtime::Template part_of(const runtime::Template& script, runtime::TextSpan span) {
    runtime::Template part{std::string(span.in(script.text))};
    if (is_among(runtime::Template::mark, part.text)) {
        part.names.assign(names_from(script, span.begin), names_from(script, span.end));
    }
    return part;
}

CommandWords unquoted_words(const runtime::Template& script,
                            const runtime::SimpleCommand& command) {
    CommandWords words;
    for (const runtime::TextSpan& span : command.words) {
        std::erase_if(words.emplace_back(part_of(script, span)).text,
                      [](char letter) { return is_among(letter, "'\""); });
    }
    return words;
}

void apply_edits(const ScriptEdits& edits, runtime::Template& script) {
    for (const auto& [offset, edit] : edits) {
        const auto place = script.names.erase(names_from(script, offset),
                                              names_from(script, offset + edit.removed));
        script.names.insert(place, edit.inserted.names.begin(), edit.inserted.names.end());
        script.text.replace(offset, edit.removed, edit.inserted.text);
    }
}

const runtime::CommandTemplate& command_so_far(const runtime::JobTemplate& job) {
    return job.placed_command ? *job.placed_command : job.command;
}

runtime::Template* inner_script(CommandWords& words) {
    for (std::size_t at = 0; at + 2 < words.size(); ++at) {
        if (!is_listed(file_name(words[at].text), "sh bash dash zsh")) continue;
        for (++at; at + 1 < words.size() && words[at].text.starts_with('-'); ++at) {
            if (words[at].text.ends_with('c')) return &words[at + 1];
        }
    }
    return nullptr;
}

bool runs_another(std::string_view program) {
    return program.starts_with("python") ||
           is_listed(program,
                     "apptainer conda env exec ionice mamba micromamba nice nohup nsys numactl "
                     "pipenv pixi poetry setsid singularity stdbuf taskset time timeout uv");
}

bool is_runners_own(std::string_view runner, std::string_view before, std::string_view word) {
    if (runner.empty() || runner.starts_with("python") || word.empty()) return false;
    if (is_listed(word, "exec profile run")) return true;
    return !runs_another(file_name(word)) &&
           (before.starts_with('-') || is_among(word.front(), "0123456789") ||
            (is_listed(runner, "apptainer singularity") &&
             (is_listed(before, "exec run") || word.ends_with(".sif"))));
}

}  // namespace berth::launcher
