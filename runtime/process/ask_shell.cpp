#include "runtime/process/ask_shell.hpp"

#include <array>
#include <cstdio>

namespace berth::runtime {

ShellAnswer ask_shell(const std::string& command) {
    // NOLINTNEXTLINE(bugprone-command-processor): the callers quote whatever varies
    std::FILE* pipe = popen(command.c_str(), "r");
    if (pipe == nullptr) return {};
    ShellAnswer answer;
    std::array<char, 256> line{};
    while (std::fgets(line.data(), line.size(), pipe) != nullptr) answer.output += line.data();
    answer.succeeded = pclose(pipe) == 0;
    return answer;
}

}  // namespace berth::runtime
