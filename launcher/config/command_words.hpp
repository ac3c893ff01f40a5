// The words of each program's call in a job's command, for those who amend them.
#pragma once

#include <functional>
#include <map>
#include <string_view>
#include <vector>

#include "runtime/jobs/job_spec.hpp"
#include "runtime/jobs/shell_outline.hpp"

namespace berth::launcher {

using CommandWords = std::vector<runtime::Template>;

[[nodiscard]] std::string_view file_name(std::string_view path);

/// That span of the script, with its placeholders.
[[nodiscard]] runtime::Template part_of(const runtime::Template& script, runtime::TextSpan span);

[[nodiscard]] CommandWords unquoted_words(const runtime::Template& script,
                                          const runtime::SimpleCommand& command);

struct ScriptEdit {
    std::size_t removed = 0;
    runtime::Template inserted;
};
/// By their offsets in the script as it was before any of them.
using ScriptEdits = std::map<std::size_t, ScriptEdit, std::greater<>>;

void apply_edits(const ScriptEdits& edits, runtime::Template& script);

/// The command that the job runs, which may have been amended already.
[[nodiscard]] const runtime::CommandTemplate& command_so_far(const runtime::JobTemplate& job);

/// The script in `bash -c SCRIPT`.
[[nodiscard]] runtime::Template* inner_script(CommandWords& words);

/// Whether the program, like `env` or `python`, runs what its arguments name.
[[nodiscard]] bool runs_another(std::string_view program);

/// As are "run" in `uv run`, "1h" in `timeout 1h`, and a container's image.
[[nodiscard]] bool is_runners_own(std::string_view runner, std::string_view before,
                                  std::string_view word);

}  // namespace berth::launcher
