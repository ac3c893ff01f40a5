#include "runtime/process/start_task.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <span>
#include <system_error>

#include <fmt/format.h>

#include "base/descriptor.hpp"
#include "base/errors.hpp"

namespace berth::runtime {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    // exec takes `char*` but changes nothing.
    for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

std::vector<char*> pointers_to_entries(const std::string& block) {
    std::vector<char*> pointers;
    for (std::size_t at = 0; at < block.size(); at = block.find('\0', at) + 1) {
        pointers.push_back(const_cast<char*>(&block[at]));
    }
    pointers.push_back(nullptr);
    return pointers;
}

/// The child borrows its supervisor's memory until it execs, as with vfork: to copy the mappings of
/// berth's libraries would cost more than a short job. So all is prepared here, and the child only
/// makes system calls and leaves its errors behind.
struct ChildSetup {
    const Launch& launch;
    Descriptor output;
    Descriptor errors;
    Descriptor input;
    std::vector<char*> argv = pointers_to(launch.argv);
    std::vector<char*> environment = pointers_to_entries(launch.environment);
    pid_t supervisor = getpid();
    int entering_error = 0;
    int running_error = 0;

    static int exec(void* address) {
        auto& child = *static_cast<ChildSetup*>(address);
        if (const auto& attached = child.launch.attachment;
            attached && attached->has_terminal_input) {
            setpgid(0, 0);
            tcsetpgrp(child.input.number(), getpgrp());
        } else {
            setsid();
        }
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        // The supervisor may have died before the line above took effect.
        if (getppid() != child.supervisor) return exit_cannot_start;
        if (child.input) dup2(child.input.number(), STDIN_FILENO);
        dup2(child.output.number(), STDOUT_FILENO);
        dup2(child.errors.number(), STDERR_FILENO);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, nullptr);
        if (chdir(child.launch.cwd.c_str()) != 0) {
            child.entering_error = errno;
            return exit_cannot_start;
        }
        environ = child.environment.data();  // so that the job's own PATH is the one searched
        execvp(child.argv.front(), child.argv.data());
        child.running_error = errno;
        return errno == ENOENT ? exit_not_found : exit_cannot_start;
    }

    void log_error(int error, std::string_view what, std::string_view of = "") const {
        if (error == 0) return;
        std::ignore = errors.write(
            fmt::format("berth: {}{}: {}\n", what, of, std::generic_category().message(error)));
    }
};

}  // namespace

int bind_to(const CpuList& cpus) {
    std::vector<cpu_set_t> mask(static_cast<std::size_t>(std::ranges::max(cpus)) / CPU_SETSIZE + 1);
    const std::size_t bytes = std::span(mask).size_bytes();
    for (const int cpu : cpus) CPU_SET_S(static_cast<std::size_t>(cpu), bytes, mask.data());
    return sched_setaffinity(0, bytes, mask.data()) == 0 ? 0 : errno;
}

pid_t start_task(const Launch& launch, TaskFiles::Streams streams, int binding_error) {
    ChildSetup child{launch, std::move(streams.output), std::move(streams.errors),
                     std::move(streams.input)};

    // execvp puts a script's arguments on the stack.
    constexpr std::size_t least_stack_bytes = std::size_t{64} << 10U;
    const std::size_t slots = least_stack_bytes / sizeof(std::max_align_t) + child.argv.size();
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would touch every page
    const std::unique_ptr<std::max_align_t[]> stack(new std::max_align_t[slots]);
    char** const own_environment = environ;
    const pid_t pid =
        clone(ChildSetup::exec, stack.get() + slots, CLONE_VM | CLONE_VFORK | SIGCHLD, &child);
    environ = own_environment;
    if (pid < 0) throw_errno("cannot start a process");
    child.log_error(binding_error, "cannot bind to the slot's cores");
    child.log_error(child.entering_error, "cannot enter ", launch.cwd);
    child.log_error(child.running_error, "cannot run ", launch.argv.front());
    return pid;
}

void close_descriptors_from(int first) {
#ifdef SYS_close_range
    if (syscall(SYS_close_range, first, ~0U, 0) == 0) return;
#endif
    // Before Linux 5.9.
    std::vector<int> open;
    for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
        open.push_back(std::stoi(entry.path().filename()));
    }
    for (const int number : open) {
        if (number >= first) close(number);
    }
}

}  // namespace berth::runtime
