#include "launcher/terminal/terminal.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/text.hpp"
#include "runtime/transport/launcher.hpp"

namespace berth::launcher {
namespace {

namespace fs = std::filesystem;

std::string about(pid_t process, std::string_view file) {
    return read_system_file(fmt::format("/proc/{}/{}", process, file)).value_or("");
}

/// Places in /proc/PID/stat, after the program's name.
enum class Stat : std::uint8_t { parent = 1, group = 2, terminal = 4, foreground_group = 5 };

pid_t stat_of(pid_t process, Stat field) {
    const std::string line = about(process, "stat");
    const auto words = split(std::string_view(line).substr(line.rfind(')') + 1));
    const auto place = static_cast<std::size_t>(field);
    return place < words.size() ? static_cast<pid_t>(to_integer(words[place]).value_or(0)) : 0;
}

std::string program_of(pid_t process) {
    return std::string(trim(about(process, "comm")));
}

/// As with --tag-output, which would put text into the middle of a drawing. What follows "--" is
/// the job's, and may well be --output_dir.
bool rewrites_output(pid_t launcher) {
    const std::string command = about(launcher, "cmdline");
    const Words words = split(command, {"\0", 1});
    return std::any_of(words.begin(), std::ranges::find(words, "--"), [](std::string_view word) {
        const auto has = [&](const char* part) {
            return word.find(part) != std::string_view::npos;
        };
        return word == "-l" || (word.starts_with('-') && (has("output") || has("xml") ||
                                                          has("prepend") || has("file-pattern")));
    });
}

/// The process that puts our output where it is read, if that is on this host.
std::optional<pid_t> last_writer() {
    if (!runtime::launched_rank(current_environment())) return getpid();
    for (pid_t above = getppid(); above > 0; above = stat_of(above, Stat::parent)) {
        const std::string name = program_of(above);
        if (name == "orted" || name == "prted") return std::nullopt;
        if (name == "slurmstepd") break;
        if (name.starts_with("mpirun") || name.starts_with("mpiexec") || name == "orterun" ||
            name.starts_with("prte")) {
            return rewrites_output(above) ? std::nullopt : std::optional(above);
        }
    }
    return getpid();
}

fs::path stream_of(pid_t process, int stream) {
    return fmt::format("/proc/{}/fd/{}", process, stream);
}

/// A process may have a terminal that it could not open, as after su.
Descriptor device_behind(pid_t process, int stream) {
    if (process == getpid()) return Descriptor(fcntl(stream, F_DUPFD_CLOEXEC, 0));
    return Descriptor::try_open(stream_of(process, stream), O_WRONLY | O_NOCTTY | O_NONBLOCK);
}

/// What this process's stream leads to in the end. Nothing if there is doubt.
std::optional<struct stat> end_of(int stream, std::optional<pid_t> writer) {
    struct stat end{};
    if (!writer || fstat(stream, &end) != 0) return std::nullopt;
    // A wrapper between the launcher and berth may have put a file in the launcher's place.
    if (*writer == getpid() || S_ISREG(end.st_mode)) return end;
    return stat(stream_of(*writer, stream).c_str(), &end) == 0 ? std::optional(end) : std::nullopt;
}

/// False if a wrapper's pipe comes between. Open MPI gives its ranks a pty for their output, and
/// MPICH has a proxy read it.
bool is_read_by(pid_t launcher, int stream) {
    const pid_t reader = program_of(getppid()) == "hydra_pmi_proxy" ? getppid() : launcher;
    std::error_code hidden;
    const fs::path own = read_symlink(stream_of(getpid(), stream), hidden);
    for (const auto& entry : fs::directory_iterator(fmt::format("/proc/{}/fd", reader), hidden)) {
        const fs::path held = read_symlink(entry, hidden);
        if (held == own || (held.filename() == "ptmx" && isatty(stream) != 0)) return true;
    }
    return false;
}

}  // namespace

std::optional<Terminal> Terminal::behind(int stream) {
    const std::optional<pid_t> writer = last_writer();
    const auto end = end_of(stream, writer);
    if (!writer || !end || !S_ISCHR(end->st_mode)) return std::nullopt;
    Descriptor device = device_behind(*writer, stream);
    if (!device || isatty(device.number()) == 0) return std::nullopt;
    return Terminal(*writer, std::move(device));
}

std::optional<Terminal> Terminal::to_draw_on(int stream) {
    const Environment environment = current_environment();
    if (lookup(environment, "BERTH_PROGRESS") == "plain" || lookup(environment, "TERM") == "dumb") {
        return std::nullopt;
    }
    std::optional<Terminal> terminal = behind(stream);
    return terminal && terminal->screen() ? std::move(terminal) : std::nullopt;
}

/// Only a process's controlling terminal has a background, and none is left after a hang-up.
bool Terminal::is_in_foreground() const {
    const auto controlling = static_cast<unsigned>(stat_of(writer_, Stat::terminal));
    unsigned number = controlling;
    ioctl(device_.number(), TIOCGDEV, &number);
    return controlling == 0 || number != controlling ||
           stat_of(writer_, Stat::group) == stat_of(writer_, Stat::foreground_group);
}

analysis::Screen Terminal::size() const {
    winsize size{};
    ioctl(device_.number(), TIOCGWINSZ, &size);
    return size.ws_row > 0 && size.ws_col > 0 ? analysis::Screen{size.ws_row, size.ws_col}
                                              : analysis::Screen{};
}

std::optional<analysis::Screen> Terminal::screen() const {
    return is_in_foreground() ? std::optional(size()) : std::nullopt;
}

Descriptor way_out(int stream) {
    const std::optional<pid_t> writer = last_writer();
    const auto end = end_of(stream, writer);
    Descriptor direct;
    if (writer && end && (S_ISFIFO(end->st_mode) || S_ISCHR(end->st_mode)) &&
        is_read_by(*writer, stream)) {
        direct = device_behind(*writer, stream);
    }
    return direct ? std::move(direct) : device_behind(getpid(), stream);
}

bool are_output_and_errors_joined() {
    const std::optional<pid_t> writer = last_writer();
    const auto output = end_of(STDOUT_FILENO, writer);
    const auto errors = end_of(STDERR_FILENO, writer);
    return output && errors && output->st_dev == errors->st_dev && output->st_ino == errors->st_ino;
}

}  // namespace berth::launcher
