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
    /// Must be made before MPI_Init and before any thread. With `keeps_interrupt`, Ctrl-C stays a
    /// signal to berth.
    RawMode(int terminal, bool keeps_interrupt);
    RawMode(const RawMode&) = delete;
    RawMode& operator=(const RawMode&) = delete;
    ~RawMode();

    /// May be called again and again, since a shell sets its own modes while berth is stopped.
    void enter();

    /// Leaves alone any modes that another program has set since.
    void leave();

private:
    [[nodiscard]] termios raw_from(termios modes) const;
    [[nodiscard]] bool is_raw() const;
    [[noreturn]] void stand_by(const Descriptor& notes);

    int terminal_;
    bool keeps_interrupt_;
    std::optional<termios> earlier_;
    Descriptor notes_;  ///< Takes each `earlier_` to the process that stands by.
    pid_t standby_ = 0;
};

}  // namespace berth::launcher
