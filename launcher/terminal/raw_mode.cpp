#include "launcher/terminal/raw_mode.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/errors.hpp"

namespace berth::launcher {

RawMode::RawMode(int terminal, bool keeps_interrupt)
    : terminal_(terminal), keeps_interrupt_(keeps_interrupt) {
    // mpirun's ranks are in the background of its terminal, and would be stopped for changing it.
    std::signal(SIGTTOU, SIG_IGN);
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw_errno("cannot make a pipe");
    const Descriptor reading(ends[0]);
    notes_ = Descriptor(ends[1]);
    standby_ = fork();
    if (standby_ < 0) throw_errno("cannot start a process");
    if (standby_ == 0) stand_by(reading);
}

RawMode::~RawMode() {
    leave();
    notes_ = {};
    waitpid(standby_, nullptr, 0);
}

void RawMode::stand_by(const Descriptor& notes) {
    setsid();  // out of reach of what is sent to berth's process group
    prctl(PR_SET_NAME, "berth-terminal");
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    notes_ = {};
    for (termios modes{}; read(notes.number(), &modes, sizeof modes) == sizeof modes;) {
        earlier_ = modes;
    }
    leave();
    _exit(0);
}

/// Output is still processed, so that what berth and mpirun print starts at the left margin.
termios RawMode::raw_from(termios modes) const {
    modes.c_iflag &= ~tcflag_t{BRKINT | ICRNL | IGNCR | INLCR | ISTRIP | IXON};
    modes.c_lflag &= ~tcflag_t{ECHO | ECHONL | ICANON | IEXTEN};
    if (!keeps_interrupt_) modes.c_lflag &= ~tcflag_t{ISIG};
    modes.c_cc[VQUIT] = modes.c_cc[VSUSP] = _POSIX_VDISABLE;
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    return modes;
}

bool RawMode::is_raw() const {
    termios now{};
    if (!earlier_ || tcgetattr(terminal_, &now) != 0) return false;
    const termios raw = raw_from(*earlier_);
    return now.c_iflag == raw.c_iflag && now.c_lflag == raw.c_lflag;
}

void RawMode::enter() {
    termios modes{};
    if (is_raw() || tcgetattr(terminal_, &modes) != 0) return;
    earlier_ = modes;
    std::ignore = notes_.write({reinterpret_cast<const char*>(&modes), sizeof modes});
    modes = raw_from(modes);
    tcsetattr(terminal_, TCSANOW, &modes);
}

void RawMode::leave() {
    if (earlier_ && is_raw()) tcsetattr(terminal_, TCSANOW, &*earlier_);
    earlier_.reset();
}

}  // namespace berth::launcher
