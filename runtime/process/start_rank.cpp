#include "runtime/process/start_rank.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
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
#include "record/folder/folder_access.hpp"
#include "record/folder/run_folder.hpp"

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

/// Whatever the umask, no other user may plant a file there. Mostly only its last part is missing.
// NOLINTNEXTLINE(misc-no-recursion): as deep as the path
void make_folder(const std::filesystem::path& path) {
    const auto make = [&] {
        return mkdir(path.c_str(), ACCESSPERMS & ~record::writing_by_others) == 0 ||
               errno == EEXIST;
    };
    if (make()) return;
    if (errno == ENOENT && path.has_relative_path()) make_folder(path.parent_path());
    if (!make()) throw_errno("cannot make " + path.string());
}

Descriptor open_log(const std::string& path) {
    Descriptor log(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC,
                        DEFFILEMODE & ~record::writing_by_others));
    if (!log) throw_errno("cannot open " + path);
    return log;
}

std::vector<cpu_set_t> mask_of(const CpuList& cpus) {
    std::vector<cpu_set_t> mask(static_cast<std::size_t>(std::ranges::max(cpus)) / CPU_SETSIZE + 1);
    for (const int cpu : cpus) {
        CPU_SET_S(static_cast<std::size_t>(cpu), std::span(mask).size_bytes(), mask.data());
    }
    return mask;
}

/// The child borrows its supervisor's memory until it execs, as with vfork: to copy the mappings of
/// berth's libraries would cost more than a short job. So all is prepared here, and the child only
/// makes system calls and leaves its errors behind.
struct Birth {
    const Launch& launch;
    Descriptor output;
    Descriptor errors;
    std::vector<char*> argv = pointers_to(launch.argv);
    std::vector<char*> environment = pointers_to(launch.environment);
    std::vector<cpu_set_t> mask = mask_of(launch.cpus);
    pid_t supervisor = getpid();
    int binding_error = 0;
    int entering_error = 0;
    int running_error = 0;

    static int become(void* address) {
        auto& birth = *static_cast<Birth*>(address);
        setsid();
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != birth.supervisor)
            return exit_cannot_start;  // it died before that took effect
        dup2(birth.output.number(), STDOUT_FILENO);
        dup2(birth.errors.number(), STDERR_FILENO);
        if (sched_setaffinity(0, std::span(birth.mask).size_bytes(), birth.mask.data()) != 0) {
            birth.binding_error = errno;
        }
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, nullptr);
        if (chdir(birth.launch.cwd.c_str()) != 0) {
            birth.entering_error = errno;
            return exit_cannot_start;
        }
        environ = birth.environment.data();  // so that the job's own PATH is the one searched
        execvp(birth.argv.front(), birth.argv.data());
        birth.running_error = errno;
        return errno == ENOENT ? exit_not_found : exit_cannot_start;
    }

    void complain(int error, std::string_view what, std::string_view of = "") const {
        if (error == 0) return;
        std::ignore = errors.write(
            fmt::format("berth: {}{}: {}\n", what, of, std::generic_category().message(error)));
    }
};

}  // namespace

pid_t start_rank(const Launch& launch) {
    make_folder(std::filesystem::path(launch.log_stem).parent_path());
    make_folder(launch.job_dir);
    open_log(launch.log_stem + record::log_ending::report);
    Birth birth{launch, open_log(launch.log_stem + record::log_ending::output),
                open_log(launch.log_stem + record::log_ending::errors)};

    // execvp puts a script's arguments on the stack.
    constexpr std::size_t least_stack_bytes = std::size_t{64} << 10U;
    const std::size_t slots = least_stack_bytes / sizeof(std::max_align_t) + birth.argv.size();
    // NOLINTNEXTLINE(modernize-avoid-c-arrays): a vector would touch every page
    const std::unique_ptr<std::max_align_t[]> stack(new std::max_align_t[slots]);
    char** const own_environment = environ;
    const pid_t pid =
        clone(Birth::become, stack.get() + slots, CLONE_VM | CLONE_VFORK | SIGCHLD, &birth);
    environ = own_environment;
    if (pid < 0) throw_errno("cannot start a process");
    birth.complain(birth.binding_error, "cannot bind to the slot's cores");
    birth.complain(birth.entering_error, "cannot enter ", launch.cwd);
    birth.complain(birth.running_error, "cannot run ", launch.argv.front());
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
