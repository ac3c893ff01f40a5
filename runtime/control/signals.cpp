#include "runtime/control/signals.hpp"

#include <atomic>
#include <csignal>

namespace berth {
namespace {

constexpr Seconds grace_before_launcher_kills = 0.3;

std::atomic<int> interrupts{0};
std::atomic<bool> terminated{false};
std::atomic<bool> drained{false};

extern "C" void note_signal(int number) {
    if (number == SIGINT) {
        ++interrupts;
    } else if (number == SIGTERM || number == SIGHUP) {
        terminated = true;
    } else {
        drained = true;
    }
}

}  // namespace

StopSignals::StopSignals(bool under_launcher) : under_launcher_(under_launcher) {
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}) {
        struct sigaction action{};
        sigaction(number, nullptr, &action);
        if (number == SIGHUP && action.sa_handler == SIG_IGN) continue;  // nohup
        action = {};
        action.sa_handler = note_signal;
        action.sa_flags = SA_RESTART;
        sigaction(number, &action, nullptr);
    }
    // Neither a keeper that has just left nor a closed `| head` is a reason to abandon the jobs.
    std::signal(SIGPIPE, SIG_IGN);
    // A limit on the size of files then shows as a failed write, like a full disk.
    std::signal(SIGXFSZ, SIG_IGN);
}

std::optional<Seconds> StopSignals::take() {
    if (interrupts == 0 && !terminated && !drained) return std::nullopt;
    Seconds grace = never;
    if (terminated && under_launcher_) grace = grace_before_launcher_kills;
    if (interrupts > 1) grace = 0;
    if (taken_ && *taken_ <= grace) return std::nullopt;
    taken_ = grace;
    return grace;
}

}  // namespace berth
