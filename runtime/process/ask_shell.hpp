#pragma once

#include <string>

namespace berth::runtime {

struct ShellAnswer {
    bool succeeded = false;
    std::string output;
};

/// Runs a short command to its end. It forks, so it is not for a process that has started MPI.
[[nodiscard]] ShellAnswer ask_shell(const std::string& command);

}  // namespace berth::runtime
