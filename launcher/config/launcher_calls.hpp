// Finds torchrun, mpirun and their kind in a job's command, with their options.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "launcher/config/command_words.hpp"

namespace berth::launcher {

struct LauncherOption {
    std::string typed;  ///< As in "--nproc-per-node".
    std::string name;   ///< As in "nproc_per_node".
    runtime::Template value;
    std::size_t word = 0;
};

struct LauncherCall {
    runtime::Launcher launcher{};
    std::string program;  ///< As in "accelerate launch".
    std::vector<LauncherOption> options;
    std::size_t script_word = 0;  ///< The first after the options.
    std::string script;

    /// The options that have one of these blank-separated names, or an abbreviation of one
    /// that the launcher would take.
    [[nodiscard]] std::vector<LauncherOption> all(std::string_view names) const;

    /// The last of them, which is the one that counts.
    [[nodiscard]] std::optional<LauncherOption> find(std::string_view names) const;
};

[[nodiscard]] std::optional<LauncherCall> launcher_call_in(const CommandWords& words);

struct Amendment {
    std::optional<std::size_t> dropped_word;
    std::vector<runtime::Template>
        added;  ///< Before the script, so that they win over earlier options.
};

using AmendCall = std::function<Amendment(const LauncherCall&)>;

/// Shows each call to `amend`, and makes the changes that it asks for. A call in quotes within a
/// string, as after `bash -c`, is shown but stays as it is.
void amend_launcher_calls(runtime::CommandTemplate& command, const AmendCall& amend);

}  // namespace berth::launcher
