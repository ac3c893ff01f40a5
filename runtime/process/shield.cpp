#include "runtime/process/shield.hpp"

#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <optional>
#include <set>

#include <fmt/format.h>

#include "base/descriptor.hpp"
#include "base/errors.hpp"
#include "base/process_tree.hpp"
#include "base/text.hpp"
#include "runtime/process/launch.hpp"
#include "runtime/process/supervisor.hpp"

namespace berth::runtime {
namespace {

sigset_t set_of(std::initializer_list<int> signals) {
    sigset_t set;
    sigemptyset(&set);
    for (const int signal : signals) sigaddset(&set, signal);
    return set;
}

pid_t spawn_with_stops_blocked(std::vector<std::string> argv) {
    std::vector<char*> pointers(argv.size() + 1);
    std::ranges::transform(argv, pointers.begin(), [](std::string& word) { return word.data(); });
    // Hydra has no handler for USR2, which LSF sends to every process.
    const sigset_t blocked = set_of({SIGTERM, SIGINT, SIGUSR2});
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &blocked);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child = 0;
    errno = posix_spawnp(&child, pointers.front(), nullptr, &attributes, pointers.data(), environ);
    if (errno != 0) {
        throw InputError(fmt::format("cannot run {}: {}", printable(argv.front()), errno_text()));
    }
    posix_spawnattr_destroy(&attributes);
    return child;
}

/// Sends SIGTERM to each worker once. A worker stops what runs below it.
// NOLINTNEXTLINE(misc-no-recursion): as deep as the launcher's tree of processes
void terminate_workers_under(pid_t parent, std::set<pid_t>& terminated) {
    for (const pid_t child : children_of(parent)) {
        if (!runs_this_program(child)) {
            terminate_workers_under(child, terminated);
        } else if (terminated.insert(child).second) {
            kill(child, SIGTERM);
        }
    }
}

bool has_supervisors() {
    return std::ranges::any_of(descendants(), [](pid_t pid) {
        return trim(read_system_file(folder_of(pid) / "comm").value_or("")) == supervisor_name;
    });
}

}  // namespace

int run_shielded(std::vector<std::string> argv) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);  // of the supervisors that outlive their workers
    const sigset_t awaited = set_of({SIGTERM, SIGINT, SIGUSR1, SIGUSR2, SIGCHLD});
    sigprocmask(SIG_BLOCK, &awaited, nullptr);
    const pid_t command = spawn_with_stops_blocked(std::move(argv));

    std::optional<int> exit_code;
    std::set<pid_t> terminated;
    for (bool is_terminated = false; !exit_code || has_supervisors();) {
        // A worker that is not yet there is looked for again.
        constexpr timespec look_period{0, 100'000'000};
        const int signal =
            sigtimedwait(&awaited, nullptr, is_terminated || exit_code ? &look_period : nullptr);
        is_terminated = is_terminated || signal == SIGTERM || signal == SIGINT;
        if (is_terminated) terminate_workers_under(getpid(), terminated);
        if ((signal == SIGUSR1 || signal == SIGUSR2) && !exit_code) kill(command, SIGUSR1);
        int status = 0;
        for (pid_t child = 0; (child = waitpid(-1, &status, WNOHANG)) > 0;) {
            if (child != command) continue;
            exit_code =
                WIFSIGNALED(status) ? exit_after_signal + WTERMSIG(status) : WEXITSTATUS(status);
        }
    }
    return *exit_code;
}

}  // namespace berth::runtime
