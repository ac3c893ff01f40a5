// A command given as a string means what `sh -ec` makes of it, with two additions: a pipeline fails
// when any of its stages does, and a placeholder's value is never read as shell syntax.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.hpp"
#include "runtime/jobs/placeholders.hpp"

namespace berth::runtime {

/// The words of a command that is only words and quotes; nothing if it needs a shell for more.
[[nodiscard]] std::optional<std::vector<Template>> plain_words(const Template& command);

/// Whether the command is a plain program with arguments.
[[nodiscard]] bool runs_without_shell(const Template& command);

/// /bin/sh runs the script, unless that has a pipeline: only bash reports how each stage ended.
[[nodiscard]] std::vector<std::string> strict_shell_argv(std::string script);

/// A plain program with arguments runs directly, so that signals and exit codes are its own.
/// Anything else runs under a shell.
[[nodiscard]] std::vector<std::string> shell_argv(const Template& command,
                                                  const PlaceholderValues& value_of);

}  // namespace berth::runtime
