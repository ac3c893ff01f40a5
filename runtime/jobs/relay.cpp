#include "runtime/jobs/relay.hpp"

#include <fcntl.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <span>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/descriptor.hpp"
#include "base/environment.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "policies/cluster/profile.hpp"
#include "runtime/process/launch.hpp"

namespace berth::runtime::relay {
namespace {

namespace fs = std::filesystem;

/// The folder is on a file server, and is quiet for all but the start and the end of a long job.
class Backoff {
public:
    [[nodiscard]] Seconds next() { return std::exchange(pause_, std::min(longest, 1.5 * pause_)); }
    void reset() { pause_ = shortest; }

private:
    static constexpr Seconds shortest = 0.05;
    static constexpr Seconds longest = 2;

    Seconds pause_ = shortest;
};

std::string variable(const char* name) {
    const auto value = lookup(current_environment(), name);
    if (!value) {
        throw InputError(fmt::format(
            R"({} is not set; berth starts this program, for jobs with launch = "once")", name));
    }
    return *value;
}

/// The files through which the relays talk. Those about one node start with its number.
class Spool {
public:
    Spool() : folder_(variable(folder_variable)) {
        if (mkdir(folder_.c_str(), S_IRWXU) != 0 && errno != EEXIST) {
            throw_errno("cannot make " + folder_.string());
        }
    }

    /// mpirun may have dropped the domain from the host's name.
    [[nodiscard]] static std::string prefix_for(const std::string& host) {
        const std::string hosts = variable(hosts_variable);
        for (int number = 0; const std::string_view node : split(hosts, ",")) {
            if (short_host_name(std::string(node.substr(0, node.rfind(':')))) ==
                short_host_name(host)) {
                return fmt::format("{}-", number);
            }
            ++number;
        }
        throw InputError(fmt::format(
            "{} is not one of this job's nodes, which are {}; give mpirun no hosts of its own",
            host, hosts));
    }

    /// Listing the folder, unlike asking after a name, sees through an NFS client's cache.
    [[nodiscard]] std::vector<std::string> names_from(std::string_view start) const {
        std::vector<std::string> names;
        for (const auto& entry : fs::directory_iterator(folder_)) {
            std::string name = entry.path().filename();
            if (name.starts_with(start)) names.push_back(std::move(name));
        }
        return names;
    }

    void put(const std::string& name, std::string_view text) const {
        const fs::path draft = folder_ / ("." + name);
        if (!Descriptor::open(draft, O_WRONLY | O_CREAT | O_TRUNC).write(text)) {
            throw_errno("cannot write " + draft.string());
        }
        fs::rename(draft, folder_ / name);
    }

    [[nodiscard]] std::string take(const std::string& name) const {
        const Descriptor file = Descriptor::open(folder_ / name, O_RDONLY);
        std::string text = file.read(file.size());
        fs::remove(folder_ / name);
        return text;
    }

private:
    fs::path folder_;
};

constexpr const char* end_mark = "ended";

std::string answer_to(const std::string& request) {
    return "status-" + request + ".";
}

int ask(const std::string& host, std::span<const std::string> words) {
    const Spool spool;
    const std::string request = fmt::format("{}{}{}", Spool::prefix_for(host),
                                            Spool::prefix_for(variable("BERTH_NODE")), getpid());
    spool.put(request, fmt::to_string(fmt::join(words, " ")));
    for (Backoff backoff; spool.names_from(answer_to(request)).empty();) {
        wait_for({}, backoff.next());
    }
    return std::stoi(spool.take(answer_to(request)));
}

/// mpirun writes for the user's login shell, and only the C shells differ from sh in that.
std::string remote_shell() {
    const passwd* const user = getpwuid(getuid());
    return user != nullptr && std::string_view(user->pw_shell).ends_with("csh") ? user->pw_shell
                                                                                : "/bin/sh";
}

/// Open MPI 5 and MPICH take default hosts only from a file. This one lasts as long as its
/// descriptor, and has a name that is safe in the commands that mpirun makes up for its daemons.
Descriptor publish_hostfile(const char* name, std::string_view before_count) {
    const std::string hosts = variable(hosts_variable);
    std::string lines;
    for (const std::string_view host : split(hosts, ",")) {
        const std::size_t colon = host.rfind(':');
        lines +=
            fmt::format("{}{}{}\n", host.substr(0, colon), before_count, host.substr(colon + 1));
    }
    Descriptor file(memfd_create("hostfile", MFD_CLOEXEC));
    if (!file.write(lines)) throw_errno("cannot write a hostfile");
    const std::string path = fmt::format("/proc/{}/fd/{}", getpid(), file.number());
    setenv(name, path.c_str(), 0);
    return file;
}

pid_t start(std::vector<std::string> argv) {
    const pid_t child = fork();
    if (child < 0) throw_errno("cannot start a process");
    if (child > 0) return child;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    std::vector<char*> pointers(argv.size() + 1);
    for (std::size_t i = 0; i < argv.size(); ++i) pointers[i] = argv[i].data();
    execvp(pointers.front(), pointers.data());
    const int code = errno == ENOENT ? exit_not_found : exit_cannot_start;
    fmt::print(stderr, "berth: cannot run {}: {}\n", argv.front(), errno_text());
    _exit(code);
}

int code_of(int status) {
    return WIFSIGNALED(status) ? exit_after_signal + WTERMSIG(status) : WEXITSTATUS(status);
}

class Server {
public:
    Server() {
        sigfillset(&signals_);
        sigprocmask(SIG_SETMASK, &signals_, nullptr);
    }

    /// A request to stop is for mpirun to act on, so it ends only a relay that has nothing running.
    int serve() {
        prctl(PR_SET_CHILD_SUBREAPER, 1);  // mpirun's daemons detach themselves
        for (bool was_signalled = false; !has_lead_ended_;) {
            was_signalled = turn() != 0 || was_signalled;
            if (!reap() && was_signalled) break;
        }
        return 0;
    }

    int lead(std::vector<std::string> command, bool passes_signals) {
        const Descriptor for_open_mpi =
            publish_hostfile("PRTE_MCA_prte_default_hostfile", " slots=");
        const Descriptor for_mpich = publish_hostfile("HYDRA_HOST_FILE", ":");
        command_ = start(std::move(command));
        while (!command_status_) {
            if (const int signal = turn(); signal != 0 && passes_signals) kill(command_, signal);
            reap();
        }
        spool_.put(end_mark, "");
        if (WIFSIGNALED(*command_status_)) {
            prctl(PR_SET_DUMPABLE, 0);  // its core would replace the command's
            raise(WTERMSIG(*command_status_));
            sigprocmask(SIG_UNBLOCK, &signals_, nullptr);
        }
        return code_of(*command_status_);
    }

private:
    /// Starts what has been sent, and waits a moment. Returns the signal that came, or 0.
    int turn() {
        for (const std::string& name : spool_.names_from("")) {
            has_lead_ended_ |= name == end_mark;
            if (!name.starts_with(prefix_)) continue;
            requests_[start({remote_shell(), "-c", spool_.take(name)})] = name;
            backoff_.reset();
        }
        const Seconds pause = has_lead_ended_ ? 0 : backoff_.next();
        const timespec patience{static_cast<time_t>(pause),
                                static_cast<long>(std::fmod(pause, 1) * 1e9)};
        const int signal = sigtimedwait(&signals_, nullptr, &patience);
        if (signal > 0) backoff_.reset();
        return signal < 0 || signal == SIGCHLD ? 0 : signal;
    }

    /// Returns whether any child is left.
    bool reap() {
        int status = 0;
        pid_t child = 0;
        while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
            if (child == command_) command_status_ = status;
            if (const auto request = requests_.extract(child)) {
                spool_.put(answer_to(request.mapped()), std::to_string(code_of(status)));
            }
        }
        return child == 0;
    }

    Spool spool_;
    std::string prefix_ = Spool::prefix_for(variable("BERTH_NODE"));
    sigset_t signals_{};
    Backoff backoff_;
    bool has_lead_ended_ = false;
    std::map<pid_t, std::string> requests_;
    pid_t command_ = 0;
    std::optional<int> command_status_;
};

}  // namespace

int run(const std::vector<std::string>& arguments) {
    if (arguments == std::vector<std::string>{serve}) return Server().serve();
    if (arguments.size() < 2) {
        throw InputError(R"(berth starts this program, for jobs with launch = "once")");
    }
    const std::string& first = arguments.front();
    std::vector<std::string> rest(arguments.begin() + 1, arguments.end());
    if (first == lead || first == lead_group) return Server().lead(std::move(rest), first == lead);
    return ask(first, rest);
}

}  // namespace berth::runtime::relay
