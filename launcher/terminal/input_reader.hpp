#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "base/wakeup.hpp"
#include "launcher/terminal/raw_mode.hpp"
#include "launcher/terminal/terminal.hpp"
#include "runtime/transport/messages.hpp"

namespace berth::launcher {

/// Reads berth's standard input for an attached task, on a thread of its own, and watches the size
/// of the window. It reads only what the task has room for, and no terminal from the background.
class InputReader {
public:
    using Send = std::function<void(runtime::FromConsole)>;

    /// Must be made before MPI_Init and before any thread. `window` is where the task draws, or
    /// null. If `passes_keys` and the input is a terminal, it is raw while a task is attached.
    InputReader(const Terminal* window, bool passes_keys, Send send);
    InputReader(const InputReader&) = delete;
    InputReader& operator=(const InputReader&) = delete;
    ~InputReader();

    /// Fills in what the attachment says of the input and the window.
    void attach(runtime::Attachment& attachment, bool keeps_interrupt);
    void read_for(runtime::TaskId task);
    void detach();

    /// Stops berth as Ctrl-Z would have, and returns when it is continued. It does nothing under a
    /// launcher, which would keep the terminal.
    void suspend();

private:
    void serve(const std::stop_token& stop);
    void keep_terminal_raw();
    [[nodiscard]] bool may_read() const;
    [[nodiscard]] std::optional<std::string> read() const;
    [[nodiscard]] runtime::WindowSize window_size() const;
    void pass_on(runtime::Input input);

    std::optional<Terminal> keyboard_;
    const Terminal* window_;
    Send send_;

    std::mutex mutex_;  ///< Guards all below.
    std::optional<RawMode> raw_mode_;
    bool is_attached_ = false;
    bool keeps_interrupt_ = false;
    bool is_at_end_ = false;
    std::optional<runtime::TaskId> wanted_by_;
    runtime::WindowSize size_;

    Wakeup changed_;
    std::jthread thread_;
};

}  // namespace berth::launcher
