#pragma once

#include <string>

namespace berth::runtime {

struct ShellAnswer {
    bool succeeded = false;
    std::string output;
};

/// Runs a short command to its end. This forks, so a process that has started MPI must not call it.
[[nodiscard]] ShellAnswer ask_shell(const std::string& command);

}  // namespace berth::runtime
