#pragma once

#include <functional>
#include <memory>
#include <string>

#include "runtime/process/attachment.hpp"

namespace berth::launcher {

/// Writes an attached task's output, and what berth has to say between, in order and on a thread of
/// its own, so that no reader can hold up the run. What a closed stream cannot take is dropped.
class OutputWriter {
public:
    /// Where one of the task's streams goes.
    struct Destination {
        int stream = -1;
        bool is_terminal = false;
    };

    using Then = std::function<void(runtime::OutputShown)>;

    OutputWriter(Destination output, Destination errors);
    OutputWriter(const OutputWriter&) = delete;
    OutputWriter& operator=(const OutputWriter&) = delete;

    /// Drops whatever has not been written.
    ~OutputWriter();

    /// `then` is called on the writer's thread once that is written, unless the writer has gone.
    void write(runtime::Output output, std::string log_stem, Then then);

    /// Lines of berth's own, which go with the errors and start on a new line.
    void say(std::string lines);

    /// Whether all has been written, or is within that time.
    [[nodiscard]] bool catches_up_within(Seconds time) const;

private:
    class Queue;

    /// The thread shares it, since a write that is stuck cannot be called off.
    std::shared_ptr<Queue> queue_;
};

}  // namespace berth::launcher
