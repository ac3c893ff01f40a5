#pragma once

#include <sys/types.h>
#include <termios.h>

#include <optional>

#include "base/descriptor.hpp"

namespace berth::launcher {

/// Has a terminal pass each key on as it is typed. A small process stands by to undo that if berth
/// is killed, as mpirun does soon after any signal.
class RawMode {
public:
    /// Must be made before MPI_Init and before any thread.
    explicit RawMode(int terminal);
    RawMode(const RawMode&) = delete;
    RawMode& operator=(const RawMode&) = delete;
    ~RawMode();

    /// May be called again and again, since a shell sets its own modes while berth is stopped. With
    /// `keeps_interrupt`, Ctrl-C stays a signal to berth.
    void enter(bool keeps_interrupt);

    /// Leaves alone any modes that another program has set since.
    void leave();

private:
    struct Change {
        termios earlier;
        termios raw;
    };

    [[nodiscard]] bool is_raw() const;
    [[noreturn]] void stand_by(const Descriptor& notes);

    int terminal_;
    std::optional<Change> change_;
    Descriptor notes_;  ///< Takes each change to the process that stands by.
    pid_t standby_ = 0;
};

}  // namespace berth::launcher
