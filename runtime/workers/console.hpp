#pragma once

#include <poll.h>

#include <optional>
#include <vector>

#include "runtime/transport/messages.hpp"

namespace berth::runtime {

/// The user's end of the tasks that are attached, one at a time. No call may wait for the user.
class Console {
public:
    virtual ~Console() = default;

    /// Is offered every task before it starts, and attaches it by filling in `spec.attachment`.
    virtual void on_start(TaskId task, TaskSpec& spec) = 0;
    virtual void on(TaskId task, ConsoleEvent event) = 0;
    virtual void on_end(TaskId task) = 0;

    /// Ready when there are commands to take.
    [[nodiscard]] virtual pollfd to_poll() const = 0;
    [[nodiscard]] virtual std::vector<FromConsole> take_commands() = 0;
};

}  // namespace berth::runtime
