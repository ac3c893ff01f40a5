#pragma once

#include <mutex>
#include <optional>

#include "base/wakeup.hpp"
#include "launcher/terminal/input_reader.hpp"
#include "launcher/terminal/output_writer.hpp"
#include "runtime/workers/console.hpp"

namespace berth::launcher {

/// Joins berth's own standard streams to rank 0 of each attempt of one job.
class AttachedConsole final : public runtime::Console {
public:
    /// Must be made before MPI_Init and before any thread. With `keeps_output_clean`, the job's
    /// output goes with its errors.
    explicit AttachedConsole(bool keeps_output_clean);
    AttachedConsole(const AttachedConsole&) = delete;
    AttachedConsole& operator=(const AttachedConsole&) = delete;
    ~AttachedConsole() override { flush(); }

    /// Ctrl-C does not reach a job that checkpoints: it stops the run, so that the job saves.
    void take(const runtime::JobSpec& job) { job_ = job; }

    void on_start(runtime::TaskId task, runtime::TaskSpec& spec) override;
    void on(runtime::TaskId task, runtime::ConsoleEvent event) override;
    void on_end(runtime::TaskId task) override;
    [[nodiscard]] pollfd to_poll() const override { return has_commands_.to_poll(); }
    [[nodiscard]] std::vector<runtime::FromConsole> take_commands() override;

    [[nodiscard]] const std::string& job() const { return job_.name; }

    /// Lines for standard error, after all the output so far. It never waits.
    void say(std::string lines) { writer_.say(std::move(lines)); }

    /// Waits until all is written, though only for a moment once a signal has asked berth to stop.
    void flush();

private:
    /// One of the job's streams, as it leaves berth.
    struct Stream {
        int descriptor;
        std::optional<Terminal> terminal = Terminal::behind(descriptor);

        [[nodiscard]] OutputWriter::Destination destination() const {
            return {descriptor, terminal.has_value()};
        }
    };

    [[nodiscard]] const Terminal* window() const;
    void post(runtime::FromConsole command);

    runtime::JobSpec job_;
    Stream output_;
    Stream errors_;
    std::optional<runtime::TaskId> attached_;
    std::string log_stem_;
    bool has_given_up_on_reader_ = false;

    std::mutex mutex_;  ///< Guards `commands_`.
    std::vector<runtime::FromConsole> commands_;
    Wakeup has_commands_;

    InputReader reader_;
    OutputWriter writer_;
};

}  // namespace berth::launcher
