#include "runtime/transport/doorbell.hpp"

#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <system_error>

#include <fmt/format.h>

#include "base/environment.hpp"

namespace berth::runtime {
namespace {

/// Ignored by default, so a ring that reaches a later owner of the ids does no harm.
constexpr int ring_signal = SIGURG;

Descriptor watch_rings() {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, ring_signal);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    return Descriptor(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

std::string own_pid_space() {
    std::error_code unreadable;
    const std::string space = std::filesystem::read_symlink("/proc/self/ns/pid", unreadable);
    const std::optional<std::string> boot = read_system_file("/proc/sys/kernel/random/boot_id");
    if (unreadable || !boot) return "";
    return fmt::format("{} {} {} {}", host_name(), *boot, space, getuid());
}

}  // namespace

Doorbell::Doorbell()
    : rings_(watch_rings()),
      address_{rings_ ? own_pid_space() : "", getpid(),
               static_cast<std::int32_t>(syscall(SYS_gettid))} {}

bool Doorbell::can_ring(const DoorbellAddress& other) const {
    return !other.pid_space.empty() && other.pid_space == address_.pid_space &&
           syscall(SYS_tgkill, other.process, other.thread, 0) == 0;
}

void Doorbell::ring(const DoorbellAddress& other) {
    syscall(SYS_tgkill, other.process, other.thread, ring_signal);
}

void Doorbell::clear() const {
    signalfd_siginfo ring{};
    [[maybe_unused]] const ssize_t count = read(rings_.number(), &ring, sizeof ring);
}

}  // namespace berth::runtime
