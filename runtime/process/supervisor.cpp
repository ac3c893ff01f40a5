#include "runtime/process/supervisor.hpp"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <memory>
#include <set>
#include <utility>

#include "base/clock.hpp"
#include "base/process_tree.hpp"
#include "base/text.hpp"
#include "runtime/process/attached_streams.hpp"
#include "runtime/process/last_words.hpp"
#include "runtime/process/launch.hpp"
#include "runtime/process/mps_keeper.hpp"
#include "runtime/process/ram_watch.hpp"
#include "runtime/process/saver.hpp"
#include "runtime/process/snapshot_tree.hpp"
#include "runtime/process/stall_watch.hpp"
#include "runtime/process/start_task.hpp"
#include "runtime/process/task_files.hpp"

namespace berth::runtime {
namespace {

constexpr Seconds cpu_report_period = 1;
constexpr Seconds early_cpu_report = 0.3;

/// No signal announces an orphan whose parent was not the supervisor's child, so the supervisor
/// looks this often.
constexpr Seconds orphan_check_period = 0.05;

/// A batch system signals processes one by one, and may reach the task before its supervisor. Slurm
/// warns them all with SIGCONT. Failing that, the supervisor waits a moment after a task that may
/// have ended because of SIGTERM, though never long beside the task's own time.
constexpr Seconds term_follows_cont_within = 2;
constexpr Seconds term_reaches_all_within = 0.2;
constexpr double longest_wait_per_run_time = 0.05;
constexpr Seconds shortest_useful_wait = 0.5e-3;

/// How long an idle supervisor keeps its spare folders.
constexpr Seconds spares_lifetime = 0.25;

Descriptor watch_signals() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int number : {SIGCHLD, SIGTERM, SIGCONT}) sigaddset(&signals, number);
    return Descriptor(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

/// A Launch may have been sent long ago by a worker that then froze. False if the task is called
/// off.
bool await_lease(const Channel& worker, const WorkerState& state) {
    constexpr Seconds check_period = 0.01;
    while (monotonic_seconds() >= state.lease_ends) {
        std::array sources{worker.to_poll()};
        wait_for(sources, check_period);
        if (sources.front().revents != 0) return false;
    }
    return true;
}

class Supervisor {
public:
    Supervisor(const Channel& worker, const WorkerState& state, const Descriptor& signals,
               const Launch& launch, TaskFiles::Streams streams, int binding_error)
        : worker_(worker),
          state_(state),
          signals_(signals),
          launch_(launch),
          attached_(launch.attachment
                        ? std::make_unique<AttachedStreams>(*launch.attachment, worker, streams)
                        : nullptr),
          main_(start_task(launch, std::move(streams), binding_error)),
          stalls_(launch) {}

    ProcessExit run() {
        while (reap()) {
            keep_to_lease();
            if (monotonic_seconds() >= kill_at_ || (main_ended_ && !stopping_)) {
                for (const pid_t child : children_of(getpid())) kill(child, SIGKILL);
            } else if (main_ended_) {
                for (const pid_t orphan : children_of(getpid())) ask_orphan_to_stop(orphan);
            }
            take_due_measurements();
            if (worker_gone_ && monotonic_seconds() < kill_at_) saver_.renew();
            wait(next_duty());
        }
        exit_.cpu = cpu_used(0);
        exit_.peak_ram_bytes = ram_.peak_bytes();
        on_signals();
        while (!stopping_ && loss_.empty() && monotonic_seconds() < term_may_come_until_) {
            wait(term_may_come_until_);
        }
        if (attached_) std::exchange(attached_, nullptr)->finish(exit_, launch_.grace);
        exit_.pid = main_;
        exit_.was_lost = !loss_.empty();
        exit_.last_errors = loss_;
        return exit_;
    }

    /// False if the coordinator may have given the task up, and started its job elsewhere.
    [[nodiscard]] bool holds_its_job() const {
        return loss_.empty() && !worker_gone_ && monotonic_seconds() < state_.lease_ends;
    }

private:
    /// Returns whether any child is left.
    bool reap() {
        for (siginfo_t child{}; waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0;
             child = {}) {
            if (child.si_pid == 0) return true;
            if (child.si_pid == main_ && !main_ended_) note_exit(child);
            rusage usage{};
            wait4(child.si_pid, nullptr, 0, &usage);
            ram_.note_reaped(usage);
        }
        return false;
    }

    /// Call before the main process is reaped, while /proc still shows its signal handlers.
    void note_exit(const siginfo_t& child) {
        main_ended_ = true;
        const int signal = child.si_code == CLD_EXITED ? 0 : child.si_status;
        exit_ = {monotonic_seconds(), signal != 0 ? exit_after_signal + signal : child.si_status,
                 signal, stopping_};
        const Seconds wait =
            std::min(term_reaches_all_within, longest_wait_per_run_time * (exit_.time - started_));
        if (exit_.code == exit_after_signal + SIGTERM ||
            (wait >= shortest_useful_wait &&
             (status_of(main_).caught_signals & (1U << (SIGTERM - 1))) != 0)) {
            expect_term_within(wait);
        }
    }

    void expect_term_within(Seconds time) {
        term_may_come_until_ = std::max(term_may_come_until_, monotonic_seconds() + time);
    }

    [[nodiscard]] bool is_terminated() const { return is_terminated_ || state_.is_terminated; }

    /// A run that is being terminated starts no job again, so a task needs no lease to save.
    [[nodiscard]] Seconds lease_ends() const {
        return stopping_ && is_terminated() ? never : state_.lease_ends.load();
    }

    /// A lapsed lease only pauses the task at first, since all of berth may be suspended, or the
    /// coordinator busy, and then the job has been started nowhere else.
    void keep_to_lease() {
        const bool has_lapsed = monotonic_seconds() >= lease_ends();
        if (has_lapsed || is_paused_) {
            for (const pid_t pid : descendants()) kill(pid, has_lapsed ? SIGSTOP : SIGCONT);
        }
        is_paused_ = has_lapsed;
        if (is_paused_ && access((launch_.log_stem + given_up_ending).c_str(), F_OK) == 0) {
            loss_ = "its worker was given up";
            kill_at_ = 0;
        }
    }

    void stop(Seconds grace) {
        kill_at_ = std::min(kill_at_, monotonic_seconds() + grace);
        reap();  // a task that has just ended by itself was not stopped
        if (main_ended_ || std::exchange(stopping_, true)) return;
        // The main process has no group of its own for a moment after it is forked.
        if (!launch_.stops_whole_group || killpg(main_, launch_.stop_signal) != 0) {
            kill(main_, launch_.stop_signal);
        }
    }

    void ask_orphan_to_stop(pid_t orphan) {
        if (launch_.stops_whole_group && getpgid(orphan) == main_) return;
        if (asked_.insert(orphan).second) kill(orphan, launch_.stop_signal);
    }

    [[nodiscard]] CpuUsed cpu_used(Seconds of_the_living) const {
        return {monotonic_seconds(), of_the_living + reaped_cpu_seconds() - earlier_tasks_cpu_};
    }

    void take_due_measurements() {
        if (monotonic_seconds() >= report_at_) report_cpu();
        if (monotonic_seconds() >= ram_.due()) ram_.look();
        if (monotonic_seconds() >= stall_check_at()) {
            if (const auto stall = stalls_.look()) worker_.send(SupervisorEvent{*stall});
        }
    }

    void report_cpu() {
        CpuUsed used = cpu_used(descendants_cpu_seconds());
        if (launch_.reports_use) used.peak_ram_bytes = ram_.peak_bytes_so_far();
        worker_.offer(SupervisorEvent{used});
        report_at_ = monotonic_seconds() + cpu_report_period;
    }

    [[nodiscard]] Seconds stall_check_at() const { return is_paused_ ? never : stalls_.due(); }

    [[nodiscard]] Seconds next_duty() const {
        if (main_ended_ || stopping_ || is_paused_) {
            return monotonic_seconds() + orphan_check_period;
        }
        return std::min({report_at_, ram_.due(), stall_check_at(), lease_ends()});
    }

    void wait(Seconds until) {
        std::array<pollfd, 5> sources{pollfd{signals_.number(), POLLIN, 0}, worker_.to_poll()};
        if (worker_gone_) sources[1].fd = -1;
        if (attached_) std::ranges::copy(attached_->to_poll(), &sources[2]);
        wait_for(std::span(sources).first(attached_ ? sources.size() : 2),
                 until - monotonic_seconds());
        if (sources[0].revents != 0) on_signals();
        if (sources[1].revents != 0) execute(worker_.receive<SupervisorCommand>());
        if (attached_) attached_->serve(main_);
    }

    void on_signals() {
        signalfd_siginfo signal{};
        while (read(signals_.number(), &signal, sizeof signal) > 0) {
            if (signal.ssi_signo == SIGCONT) expect_term_within(term_follows_cont_within);
            if (signal.ssi_signo != SIGTERM) continue;
            loss_ = "its supervisor got SIGTERM, as when an allocation ends";
            is_terminated_ = true;
            stop(launch_.grace);
        }
    }

    void execute(const std::optional<SupervisorCommand>& command) {
        if (!command) {
            worker_gone_ = true;
            if (attached_) attached_->detach();
            term_may_come_until_ = 0;
            if (!stopping_) stop(is_terminated() ? launch_.grace : 0);
        } else if (const auto* request = std::get_if<StopRequest>(&*command)) {
            stop(request->grace);
        } else if (const auto* order = std::get_if<ConsoleCommand>(&*command);
                   order != nullptr && attached_) {
            attached_->execute(*order, main_);
        }
    }

    const Channel& worker_;
    const WorkerState& state_;
    const Descriptor& signals_;
    const Launch& launch_;
    Seconds earlier_tasks_cpu_ = reaped_cpu_seconds();
    Seconds started_ = monotonic_seconds();
    std::unique_ptr<AttachedStreams> attached_;
    pid_t main_;
    StallWatch stalls_;
    RamWatch ram_;
    SaverMark saver_{launch_.log_stem};
    ProcessExit exit_;
    std::string loss_;
    bool main_ended_ = false;
    bool stopping_ = false;
    bool is_paused_ = false;
    bool is_terminated_ = false;
    bool worker_gone_ = false;
    std::set<pid_t> asked_;
    Seconds kill_at_ = never;
    Seconds term_may_come_until_ = 0;
    Seconds report_at_ = started_ + (launch_.reports_use ? early_cpu_report : cpu_report_period);
};

/// What a supervisor keeps from one task to the next.
class SupervisorLoop {
public:
    SupervisorLoop(const Channel& worker, const WorkerState& state)
        : worker_(worker), state_(state) {}

    void run() {
        while (const std::optional<SupervisorCommand> command = await_command()) {
            if (const auto* const mps = std::get_if<KeepMps>(&*command)) {
                keep_mps(worker_, *mps);
                return;
            }
            // Any other command came too late for the last task.
            const auto* const launch = std::get_if<Launch>(&*command);
            if (launch == nullptr) continue;
            const ProcessExit exit = supervise(*launch);
            worker_.send(SupervisorEvent{exit});
            if (exit.was_lost) return;
        }
    }

private:
    /// Returns nothing if the supervisor is to end. A signal between tasks concerns neither task.
    std::optional<SupervisorCommand> await_command() {
        for (;;) {
            std::array<pollfd, 2> sources{pollfd{signals_.number(), POLLIN, 0}, worker_.to_poll()};
            wait_for(sources, files_.has_spares() ? spares_lifetime : seconds_per_hour);
            signalfd_siginfo signal{};
            while (sources[0].revents != 0 && read(signals_.number(), &signal, sizeof signal) > 0) {
                if (signal.ssi_signo == SIGTERM) return std::nullopt;
            }
            if (sources[1].revents != 0) return worker_.receive<SupervisorCommand>();
            if (sources[0].revents == 0) files_.remove_spares();
        }
    }

    ProcessExit supervise(const Launch& launch) {
        if (!await_lease(worker_, state_)) {
            return {.time = monotonic_seconds(),
                    .code = exit_after_signal + launch.stop_signal,
                    .was_stopped = true};
        }
        try {
            const int binding_error = launch.cpus == bound_to_ ? 0 : bind_to(launch.cpus);
            if (binding_error == 0) bound_to_ = launch.cpus;
            std::optional<SnapshotTree> snapshot;
            if (!launch.snapshot.empty()) snapshot.emplace(launch.snapshot).link();
            Supervisor supervisor(worker_, state_, signals_, launch, files_.make(launch),
                                  binding_error);
            ProcessExit exit = supervisor.run();
            if (snapshot) snapshot->link();
            if (exit.code != 0 && !exit.was_lost) read_last_words(launch, exit);
            files_.remove_empty(launch, supervisor.holds_its_job());
            return exit;
        } catch (const std::exception& error) {
            // The next task must not share the slot with what is left of this one.
            do {
                for (const pid_t pid : descendants()) kill(pid, SIGKILL);
            } while (wait(nullptr) > 0);
            return {.time = monotonic_seconds(),
                    .code = exit_cannot_start,
                    .last_errors = printable(error.what())};
        }
    }

    const Channel& worker_;
    const WorkerState& state_;
    Descriptor signals_ = watch_signals();
    TaskFiles files_;
    CpuList bound_to_;
};

}  // namespace

void supervise_tasks(const Channel& worker, const WorkerState& state) {
    prctl(PR_SET_NAME, supervisor_name);
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    // Tasks inherit these dispositions. The signals stay blocked in the supervisor.
    for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
    SupervisorLoop(worker, state).run();
}

}  // namespace berth::runtime
