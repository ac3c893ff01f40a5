#include "launcher/terminal/raw_mode.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/errors.hpp"

namespace berth::launcher {
namespace {

/// Output is still processed, so that what berth and mpirun print starts at the left margin.
termios raw_from(termios modes, bool keeps_interrupt) {
    modes.c_iflag &= ~tcflag_t{BRKINT | ICRNL | IGNCR | INLCR | ISTRIP | IXON};
    modes.c_lflag &= ~tcflag_t{ECHO | ECHONL | ICANON | IEXTEN};
    if (!keeps_interrupt) modes.c_lflag &= ~tcflag_t{ISIG};
    modes.c_cc[VQUIT] = modes.c_cc[VSUSP] = _POSIX_VDISABLE;
    modes.c_cc[VMIN] = 1;
    modes.c_cc[VTIME] = 0;
    return modes;
}

}  // namespace

RawMode::RawMode(int terminal) : terminal_(terminal) {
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
    for (Change change{}; read(notes.number(), &change, sizeof change) == sizeof change;) {
        change_ = change;
    }
    leave();
    _exit(0);
}

bool RawMode::is_raw() const {
    termios now{};
    return change_ && tcgetattr(terminal_, &now) == 0 && now.c_iflag == change_->raw.c_iflag &&
           now.c_lflag == change_->raw.c_lflag;
}

void RawMode::enter(bool keeps_interrupt) {
    termios modes{};
    if (is_raw() || tcgetattr(terminal_, &modes) != 0) return;
    const Change change{modes, raw_from(modes, keeps_interrupt)};
    change_ = change;
    std::ignore = notes_.write({reinterpret_cast<const char*>(&change), sizeof change});
    tcsetattr(terminal_, TCSANOW, &change.raw);
}

void RawMode::leave() {
    if (change_ && is_raw()) tcsetattr(terminal_, TCSANOW, &change_->earlier);
    change_.reset();
}

}  // namespace berth::launcher
