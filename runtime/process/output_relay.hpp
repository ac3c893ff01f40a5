#pragma once

#include <array>
#include <optional>

#include "base/descriptor.hpp"
#include "runtime/process/attachment.hpp"

namespace berth::runtime {

/// Copies what an attached task writes to its logs, and gathers it for the console. When the
/// console falls behind, a task that writes to a pipe goes on, and the console is told which part
/// of the log to read. One that writes to a terminal waits, as it would at any terminal.
class OutputRelay {
public:
    struct Stream {
        Descriptor source;  ///< Never blocks. Empty for errors that are merged with the output.
        Descriptor log;
        bool is_terminal = false;
    };

    OutputRelay(Stream output, Stream errors);

    /// Ready when there is something to `read`.
    [[nodiscard]] std::array<pollfd, 2> to_poll() const;
    void read();

    /// Closes the pipes that the console asks to, so that a write to them raises SIGPIPE.
    void close(const OutputShown& shown);

    /// Call when the task's processes are gone.
    void read_the_rest();

    /// What has been gathered since the last call, if anything.
    [[nodiscard]] std::optional<Output> take();

private:
    struct Source : Stream {
        OutputPiece left_in_log;
        bool holds_a_return = false;  ///< The log gets it unless a newline follows.
    };

    [[nodiscard]] bool is_full() const;
    bool read(Source& from);
    static void log_lines(Source& from, std::string_view bytes);
    void gather(bool is_errors, std::string_view bytes);

    std::array<Source, 2> sources_;
    Output gathered_;
    std::size_t gathered_bytes_ = 0;
};

}  // namespace berth::runtime
