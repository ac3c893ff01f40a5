#include "runtime/process/pseudo_terminal.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/errors.hpp"

namespace berth::runtime {
namespace {

termios modes_of(const Descriptor& terminal) {
    termios modes{};
    tcgetattr(terminal.number(), &modes);
    return modes;
}

}  // namespace

PseudoTerminal::PseudoTerminal(const Attachment& attachment)
    : master_(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC)) {
    if (!master_ || grantpt(master_.number()) != 0 || unlockpt(master_.number()) != 0) {
        throw_errno("cannot make a terminal");
    }
    slave_ = Descriptor::open(ptsname(master_.number()), O_RDWR | O_NOCTTY);

    termios modes = modes_of(slave_);
    modes.c_iflag |= IUTF8;
    if (attachment.control_keys.size() == NCCS) {
        std::ranges::copy(attachment.control_keys, std::begin(modes.c_cc));
    }
    tcsetattr(slave_.number(), TCSANOW, &modes);
    resize(attachment.size);

    if (!attachment.has_terminal_input) return;
    setsid();
    if (ioctl(slave_.number(), TIOCSCTTY, 0) != 0) throw_errno("cannot take a terminal");
}

Descriptor PseudoTerminal::supervisors_end() const {
    return Descriptor(fcntl(master_.number(), F_DUPFD_CLOEXEC, 0));
}

Descriptor PseudoTerminal::tasks_end() const {
    return Descriptor(fcntl(slave_.number(), F_DUPFD_CLOEXEC, 0));
}

void PseudoTerminal::resize(WindowSize size) const {
    const winsize window{.ws_row = size.rows, .ws_col = size.columns};
    ioctl(master_.number(), TIOCSWINSZ, &window);
}

std::optional<char> PseudoTerminal::interrupt_key() const {
    const termios modes = modes_of(slave_);
    if ((modes.c_lflag & ISIG) == 0) return std::nullopt;
    return static_cast<char>(modes.c_cc[VINTR]);
}

char PseudoTerminal::end_of_input_key() const {
    return static_cast<char>(modes_of(slave_).c_cc[VEOF]);
}

bool PseudoTerminal::is_plainly_running(pid_t group) const {
    return (modes_of(slave_).c_lflag & ICANON) != 0 && tcgetpgrp(master_.number()) == group;
}

}  // namespace berth::runtime
