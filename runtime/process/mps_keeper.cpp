#include "runtime/process/mps_keeper.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/environment.hpp"
#include "base/process_tree.hpp"
#include "base/scratch_folder.hpp"
#include "base/text.hpp"
#include "runtime/process/start_task.hpp"

namespace berth::runtime {
namespace {

constexpr const char* mps_control = "nvidia-cuda-mps-control";

/// The server makes a CUDA context, which takes seconds without persistence mode.
constexpr Seconds mps_start_limit = 30;
constexpr Seconds mps_quit_limit = 5;
constexpr Seconds mps_look_period = 0.02;

class MpsDaemon {
public:
    explicit MpsDaemon(const std::string& gpu) {
        Environment environment = current_environment();
        environment["CUDA_VISIBLE_DEVICES"] = gpu;
        environment["CUDA_MPS_PIPE_DIRECTORY"] = pipes();
        environment["CUDA_MPS_LOG_DIRECTORY"] = folder_.path() / "log";
        for (const auto& [name, value] : environment) {
            environment_.append(name).append("=").append(value).push_back('\0');
        }
        for (const char* name : {"pipe", "log"}) {
            create_directory(folder_.path() / name, folder_.path());
        }
    }
    MpsDaemon(const MpsDaemon&) = delete;
    MpsDaemon& operator=(const MpsDaemon&) = delete;

    ~MpsDaemon() {
        do {
            for (const pid_t pid : descendants()) kill(pid, SIGKILL);
        } while (wait(nullptr) > 0);
    }

    /// A client fails if the daemon has no server for it, so the server is started here too.
    MpsStarted start(const Channel& worker) {
        const Seconds deadline = monotonic_seconds() + mps_start_limit;
        daemon_ = run({mps_control, "-f"}, {}, "daemon");
        bool has_asked_for_server = false;
        for (; is_running() && monotonic_seconds() < deadline; wait_for({}, mps_look_period)) {
            if (worker.has_hung_up()) return {};
            const std::optional<std::string> servers = ask("get_server_list", deadline);
            if (!servers) continue;
            if (!std::exchange(has_asked_for_server, true)) {
                std::ignore = ask(fmt::format("start_server -uid {}", getuid()), deadline);
            } else if (is_active(trim(*servers), deadline)) {
                return {pipes()};
            }
        }
        if (exit_code_ == exit_not_found) return {};
        const std::string words = on_one_line(trim(text_of("daemon").substr(0, 200)));
        return {.failure = is_running()
                               ? fmt::format("it had no server after {} s", mps_start_limit)
                               : fmt::format("{} ended{}{}", mps_control, words.empty() ? "" : ": ",
                                             words)};
    }

    [[nodiscard]] bool is_running() {
        if (!exit_code_) exit_code_ = exit_code_of(daemon_, 0);
        return !exit_code_;
    }

    /// The daemon waits for its clients before it ends.
    void quit(Seconds patience) {
        const Seconds deadline = monotonic_seconds() + patience;
        if (!is_running() || !ask("quit", deadline)) return;
        std::ignore = exit_code_of(daemon_, deadline);
    }

private:
    [[nodiscard]] std::string pipes() const { return folder_.path() / "pipe"; }

    [[nodiscard]] std::string text_of(const char* file) const {
        return read_system_file(folder_.path() / file).value_or("");
    }

    [[nodiscard]] Descriptor open(const char* file, int flags) const {
        return Descriptor::open(folder_.path() / file, flags);
    }

    [[nodiscard]] pid_t run(std::vector<std::string> argv, Descriptor input,
                            const char* log) const {
        return start_task({.argv = std::move(argv), .environment = environment_, .cwd = "/"},
                          {open(log, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND),
                           open(log, O_WRONLY | O_APPEND), std::move(input)},
                          0);
    }

    /// Nothing if the child still runs at the deadline.
    [[nodiscard]] static std::optional<int> exit_code_of(pid_t child, Seconds deadline) {
        int status = 0;
        while (waitpid(child, &status, WNOHANG) == 0) {
            if (monotonic_seconds() >= deadline) return std::nullopt;
            wait_for({}, mps_look_period);
        }
        return WIFEXITED(status) ? WEXITSTATUS(status) : exit_after_signal + WTERMSIG(status);
    }

    /// Nothing if the daemon refuses, or does not answer in time.
    [[nodiscard]] std::optional<std::string> ask(const std::string& command,
                                                 Seconds deadline) const {
        if (!open("command", O_WRONLY | O_CREAT | O_TRUNC).write(command + "\n")) {
            return std::nullopt;
        }
        const pid_t asker = run({mps_control}, open("command", O_RDONLY), "answer");
        return exit_code_of(asker, deadline) == 0 ? std::optional(text_of("answer")) : std::nullopt;
    }

    /// An older driver knows no such command, and then a server that is listed has to do.
    [[nodiscard]] bool is_active(std::string_view server, Seconds deadline) const {
        if (!to_integer(server)) return false;
        const std::string status =
            ask(fmt::format("get_server_status {}", server), deadline).value_or("");
        return !status.starts_with("INITIALIZING") && !status.starts_with("FAULT");
    }

    /// TMPDIR may be on a shared file system, or too long for a socket's path.
    ScratchFolder folder_{"/tmp"};
    std::string environment_;
    pid_t daemon_ = 0;
    std::optional<int> exit_code_;
};

/// Waits until the worker hangs up or the daemon ends, and returns the clients' longest grace.
Seconds await_end_of_use(const Channel& worker, MpsDaemon& daemon) {
    constexpr Seconds check_period = 0.5;
    Seconds grace = 0;
    while (daemon.is_running()) {
        std::array sources{worker.to_poll()};
        wait_for(sources, check_period);
        if (sources.front().revents == 0) continue;
        const std::optional<MpsClient> client = worker.receive<MpsClient>();
        if (!client) break;
        grace = std::max(grace, client->grace);
    }
    return grace;
}

}  // namespace

void keep_mps(const Channel& worker, const KeepMps& command) {
    prctl(PR_SET_NAME, "berth-mps");
    std::ignore = bind_to(command.cpus);
    bool has_answered = false;
    try {
        MpsDaemon daemon(command.gpu);
        const MpsStarted started = daemon.start(worker);
        worker.send(started);
        has_answered = true;
        if (started.pipe_folder.empty()) return;
        daemon.quit(await_end_of_use(worker, daemon) + mps_quit_limit);
    } catch (const std::exception& error) {
        if (!has_answered) worker.send(MpsStarted{.failure = printable(error.what())});
    }
}

}  // namespace berth::runtime
