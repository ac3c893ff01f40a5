#include "runtime/process/keeper.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <set>

#include "runtime/base/clock.hpp"
#include "runtime/base/text.hpp"
#include "runtime/process/launch.hpp"
#include "runtime/process/process_tree.hpp"
#include "runtime/process/start_rank.hpp"
#include "runtime/record/run_folder.hpp"

namespace berth {
namespace {

constexpr Seconds cpu_report_period = 1;

/// No signal announces an orphan whose parent was not the keeper's child, so it looks this often.
constexpr Seconds orphan_check_period = 0.05;

std::string last_lines(const std::string& path) {
    constexpr std::uint64_t most_bytes = 1000;
    constexpr std::size_t most_lines = 5;
    const Descriptor file = Descriptor::try_open(path, O_RDONLY);
    const std::string bytes =
        file.read_at(file.size() - std::min(file.size(), most_bytes), most_bytes);
    const auto lines = split(bytes, "\r\n");
    std::string tail;
    for (std::size_t i = lines.size() - std::min(lines.size(), most_lines); i < lines.size(); ++i) {
        tail.append(tail.empty() ? "" : "\n").append(lines[i]);
    }
    return printable(tail);
}

Descriptor watch_children() {
    std::signal(SIGCHLD, SIG_DFL);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    return Descriptor(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

class Keeper {
public:
    Keeper(const Channel& worker, const Launch& launch)
        : worker_(worker), main_(start_rank(launch)) {}

    ProcessExit run() {
        while (reap()) {
            if (monotonic_seconds() >= kill_at_ || (main_ended_ && !stopping_)) {
                for (const pid_t child : children_of(getpid())) kill(child, SIGKILL);
            } else if (main_ended_) {
                for (const pid_t orphan : children_of(getpid())) ask_to_stop(orphan);
            }
            if (monotonic_seconds() >= report_at_) report_cpu();
            wait();
        }
        report_cpu();
        return exit_;
    }

private:
    /// Returns whether any child is left.
    bool reap() {
        int status = 0;
        pid_t pid = 0;
        while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
            if (pid != main_ || main_ended_) continue;
            main_ended_ = true;
            const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
            exit_ = {monotonic_seconds(),
                     signal != 0 ? exit_after_signal + signal : WEXITSTATUS(status), signal,
                     stopping_};
        }
        return pid == 0;
    }

    void ask_to_stop(pid_t pid) {
        if (asked_.insert(pid).second) kill(pid, SIGTERM);
    }

    void report_cpu() {
        worker_.send(KeeperNews{CpuUsed{monotonic_seconds(), descendants_cpu_seconds()}});
        report_at_ = monotonic_seconds() + cpu_report_period;
    }

    void wait() {
        std::array<pollfd, 2> sources{pollfd{child_exits_.number(), POLLIN, 0}, worker_.to_poll()};
        const Seconds timeout =
            main_ended_ || stopping_ ? orphan_check_period : report_at_ - monotonic_seconds();
        wait_for(std::span(sources).first(worker_gone_ ? 1 : 2), timeout);
        std::ignore = child_exits_.read(sizeof(signalfd_siginfo));
        if (sources[1].revents != 0) obey(worker_.receive<StopRequest>());
    }

    void obey(const std::optional<StopRequest>& request) {
        worker_gone_ = !request;
        kill_at_ = std::min(kill_at_, monotonic_seconds() + (request ? request->grace : 0));
        reap();  // a rank that has just ended by itself was not stopped
        if (main_ended_) return;
        stopping_ = true;
        ask_to_stop(main_);
    }

    const Channel& worker_;
    Descriptor child_exits_ = watch_children();
    pid_t main_;
    ProcessExit exit_;
    bool main_ended_ = false;
    bool stopping_ = false;
    bool worker_gone_ = false;
    std::set<pid_t> asked_;
    Seconds kill_at_ = never;
    Seconds report_at_ = monotonic_seconds() + cpu_report_period;
};

}  // namespace

void keep_rank(const Channel& worker) {
    prctl(PR_SET_NAME, "berth-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    const std::optional<Launch> launch = worker.receive<Launch>();
    if (!launch) return;

    ProcessExit exit;
    try {
        exit = Keeper(worker, *launch).run();
        if (exit.code != 0) exit.last_errors = last_lines(launch->log_stem + log_ending::errors);
    } catch (const std::exception& error) {
        exit = {.time = monotonic_seconds(),
                .code = exit_cannot_start,
                .last_errors = printable(error.what())};
    }
    worker.send(KeeperNews{exit});
}

}  // namespace berth
