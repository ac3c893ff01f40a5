#include "runtime/engine/describe_failure.hpp"

#include <csignal>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace berth::runtime {
namespace {

/// sigabbrev_np would do, but needs a newer glibc than many clusters have.
std::string signal_name(int number) {
    static const std::map<int, const char*> names{
        {SIGHUP, "SIGHUP"},   {SIGINT, "SIGINT"},   {SIGQUIT, "SIGQUIT"}, {SIGILL, "SIGILL"},
        {SIGTRAP, "SIGTRAP"}, {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
        {SIGKILL, "SIGKILL"}, {SIGUSR1, "SIGUSR1"}, {SIGSEGV, "SIGSEGV"}, {SIGUSR2, "SIGUSR2"},
        {SIGPIPE, "SIGPIPE"}, {SIGALRM, "SIGALRM"}, {SIGTERM, "SIGTERM"}, {SIGXCPU, "SIGXCPU"},
        {SIGXFSZ, "SIGXFSZ"}};
    const auto name = names.find(number);
    return name != names.end() ? name->second : fmt::format("signal {}", number);
}

}  // namespace

std::string describe_failure(const Cluster& cluster, std::size_t rank, SlotId slot,
                             const ProcessExit& exit) {
    const auto& gpu = cluster.slots[slot].gpu;
    const std::string who = fmt::format("rank {} on {}{}", rank, cluster.label(slot),
                                        gpu ? " (GPU " + gpu->visible_as + ")" : "");
    if (exit.signal == 0) return fmt::format("{} exited with code {}", who, exit.code);
    return fmt::format("{} was killed by {}{}", who, signal_name(exit.signal),
                       exit.signal == SIGKILL ? ", which berth did not send (out of memory?)" : "");
}

}  // namespace berth::runtime
