#include "runtime/transport/signals.hpp"

#include <atomic>
#include <csignal>

namespace berth::runtime {
namespace {

std::atomic<int> interrupts{0};
std::atomic<bool> terminated{false};
std::atomic<bool> drained{false};
WorkerState* worker_state = nullptr;

extern "C" void note_signal(int number) {
    if (number == SIGINT) {
        ++interrupts;
    } else if (number == SIGTERM || number == SIGHUP) {
        terminated = true;
        if (worker_state != nullptr) worker_state->is_terminated = true;
    } else {
        drained = true;
    }
}

}  // namespace

StopSignals::StopSignals(WorkerState* state) {
    worker_state = state;
    for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2}) {
        struct sigaction action{};
        sigaction(number, nullptr, &action);
        if (number == SIGHUP && action.sa_handler == SIG_IGN) continue;  // nohup
        action = {};
        action.sa_handler = note_signal;
        action.sa_flags = SA_RESTART;
        sigaction(number, &action, nullptr);
    }
    // Under `berth shield` some of these are blocked in the launcher, which may pass that on.
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    // Neither a supervisor that has just left nor a closed `| head` is a reason to abandon the
    // jobs.
    std::signal(SIGPIPE, SIG_IGN);
    // A limit on the size of files then shows as a failed write, like a full disk.
    std::signal(SIGXFSZ, SIG_IGN);
}

bool StopSignals::has_one_come() {
    return interrupts > 0 || terminated || drained;
}

std::optional<Signalled> StopSignals::take() {
    const Signalled asked{interrupts > 1 ? 0 : never, terminated};
    if (!has_one_come() || asked == taken_) {
        return std::nullopt;
    }
    return taken_ = asked;
}

}  // namespace berth::runtime
