// What berth run, tune and serve have in common: from options and a file to a session, and from its
// result to a report.
#pragma once

#include "analysis/report/report.hpp"
#include "launcher/commands/command.hpp"
#include "launcher/commands/run_options.hpp"
#include "launcher/terminal/attached_console.hpp"
#include "runtime/engine/run_spec.hpp"
#include "runtime/workers/workers.hpp"

namespace berth::launcher {

struct LegCommand {
    record::RunKind kind{};
    JobFile file;
    runtime::MakeController make_controller;
    std::string (*report_as_json)(const analysis::Report&) = nullptr;
    AttachedConsole* console = nullptr;  ///< For a command that is attached.
    mode_t withheld = 0;  ///< From the run's files, for the sake of an input beside the job file.
};

/// Throws InputError before anything is written.
[[nodiscard]] ExitStatus run_leg(LegCommand command, const RunOptions& options,
                                 runtime::Workers& workers, const runtime::Now& now);

}  // namespace berth::launcher
