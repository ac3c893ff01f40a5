// Finds the script that a command runs, if it lies beside the job file.
#pragma once

#include <filesystem>
#include <optional>

#include "launcher/config/command_words.hpp"

namespace berth::launcher {

struct ScriptCall {
    std::size_t word = 0;        ///< The word that names it. Its arguments follow.
    std::filesystem::path file;  ///< It exists.
    bool is_module = false;      ///< It is named as in `python -m package.train`.
};

/// The script in `./run.sh`, `python train.py`, `uv run train.py`, `torchrun ... train.py` and the
/// like, where paths start at `folder`. A file that a program such as `cp` is given is no script.
[[nodiscard]] std::optional<ScriptCall> script_in(const CommandWords& words,
                                                  const std::filesystem::path& folder);

/// Lets a job that runs in a job's folder find the scripts beside its job file. One of the same
/// name in the folder where it runs comes first, since the job may have put it there.
void find_scripts_from_job_folder(runtime::JobTemplate& job);

}  // namespace berth::launcher
