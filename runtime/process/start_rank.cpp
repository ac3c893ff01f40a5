#include "runtime/process/start_rank.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <filesystem>

#include <fmt/format.h>

#include "runtime/base/descriptor.hpp"
#include "runtime/base/errors.hpp"
#include "runtime/record/run_folder.hpp"

namespace berth {
namespace {

std::vector<char*> pointers_to(const std::vector<std::string>& strings) {
    std::vector<char*> pointers;
    pointers.reserve(strings.size() + 1);
    // exec takes `char*` but changes nothing.
    for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
    pointers.push_back(nullptr);
    return pointers;
}

void complain(const std::string& what) {
    std::fputs(fmt::format("berth: {}: {}\n", what, errno_text()).c_str(), stderr);
}

void bind_to(const CpuList& cpus) {
    const auto count = static_cast<std::size_t>(std::ranges::max(cpus)) + 1;
    std::vector<cpu_set_t> mask(count / CPU_SETSIZE + 1);
    const std::size_t size = mask.size() * sizeof(cpu_set_t);
    for (const int cpu : cpus) CPU_SET_S(static_cast<std::size_t>(cpu), size, mask.data());
    if (sched_setaffinity(0, size, mask.data()) != 0) complain("cannot bind to the slot's cores");
}

/// Dispositions first: a stop that is already pending must not find its signal ignored.
void restore_signals() {
    for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
}

[[noreturn]] void become(const Launch& launch, pid_t keeper) {
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != keeper) _exit(exit_cannot_start);  // it died before that could take effect
    bind_to(launch.cpus);
    restore_signals();
    if (chdir(launch.cwd.c_str()) != 0) {
        complain("cannot enter " + launch.cwd);
        _exit(exit_cannot_start);
    }
    std::vector<char*> environment = pointers_to(launch.environment);
    environ = environment.data();  // so that the job's own PATH is the one searched
    execvp(launch.argv.front().c_str(), pointers_to(launch.argv).data());
    const int code = errno == ENOENT ? exit_not_found : exit_cannot_start;
    complain("cannot run " + launch.argv.front());
    _exit(code);
}

}  // namespace

pid_t start_rank(const Launch& launch) {
    std::filesystem::create_directories(std::filesystem::path(launch.log_stem).parent_path());
    std::filesystem::create_directories(launch.job_dir);
    const auto open_log = [&](const char* ending) {
        return Descriptor::open(launch.log_stem + ending, O_WRONLY | O_CREAT | O_APPEND);
    };
    open_log(log_ending::report);
    const Descriptor output = open_log(log_ending::output);
    const Descriptor errors = open_log(log_ending::errors);

    const pid_t keeper = getpid();
    const pid_t pid = fork();
    if (pid < 0) throw_errno("cannot start a process");
    if (pid > 0) return pid;
    dup2(output.number(), STDOUT_FILENO);
    dup2(errors.number(), STDERR_FILENO);
    close_descriptors_from(STDERR_FILENO + 1);
    become(launch, keeper);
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

}  // namespace berth
