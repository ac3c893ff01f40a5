#include "runtime/devices/driver_thread.hpp"

#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace berth::runtime {

std::thread start_thread_without_signals(std::function<void()> body) {
    return std::thread([body = std::move(body)] {
        sigset_t all{};
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        body();
    });
}

void abandon_thread(std::thread& thread) {
    thread.detach();
    // The handler that was registered last runs first.
    on_exit(
        [](int status, void* /*argument*/) {
            std::fflush(nullptr);
            _exit(status);
        },
        nullptr);
}

}  // namespace berth::runtime
