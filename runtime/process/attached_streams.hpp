#pragma once

#include <array>
#include <optional>
#include <string>

#include "runtime/process/channel.hpp"
#include "runtime/process/launch.hpp"
#include "runtime/process/output_relay.hpp"
#include "runtime/process/pseudo_terminal.hpp"
#include "runtime/process/task_files.hpp"

namespace berth::runtime {

/// A supervisor's end of an attached task's input, output and errors.
class AttachedStreams {
public:
    /// Takes the logs out of `streams`, and puts the task's ends there instead.
    AttachedStreams(const Attachment& attachment, const Channel& worker,
                    TaskFiles::Streams& streams);

    [[nodiscard]] std::array<pollfd, 3> to_poll() const;

    /// Does whatever can be done without waiting. `main` is the task's main process.
    void serve(pid_t main);
    void execute(const ConsoleCommand& command, pid_t main);

    /// The console has gone, so from now on only the logs get the output.
    void detach() { is_detached_ = true; }

    /// Call when the task's processes are gone. A task that Ctrl-C ended counts as stopped.
    void finish(ProcessExit& exit, Seconds grace);

private:
    [[nodiscard]] OutputRelay::Stream divert(Descriptor& stream, bool is_terminal) const;
    [[nodiscard]] OutputRelay divert(const Attachment& attachment,
                                     TaskFiles::Streams& streams) const;
    void send(const SupervisorEvent& event) const { worker_->send(event); }
    void send_output();
    void take(Input input, pid_t main);
    void count_interrupts(std::string_view keys, pid_t main);
    void write_input();

    const Channel* worker_;
    bool has_keys_;
    std::optional<PseudoTerminal> terminal_;
    OutputRelay output_;
    Descriptor input_;
    std::optional<Input> unwritten_;
    bool is_output_on_its_way_ = false;
    bool is_detached_ = false;
    Seconds interrupted_at_ = -never;
    bool was_last_key_an_interrupt_ = false;
    int unheeded_interrupts_ = 0;
};

}  // namespace berth::runtime
