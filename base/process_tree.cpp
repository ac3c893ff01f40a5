#include "base/process_tree.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <string>

#include "base/descriptor.hpp"
#include "base/text.hpp"

namespace berth::inline base {
namespace {

namespace fs = std::filesystem;

/// Entries come and go while /proc is listed, which is no error.
std::vector<fs::path> entries_of(const fs::path& folder) {
    std::vector<fs::path> entries;
    std::error_code gone;
    for (fs::directory_iterator entry(folder, gone), end; entry != end; entry.increment(gone)) {
        entries.push_back(entry->path());
    }
    return entries;
}

/// A search of all processes, for kernels built without the `children` files.
std::vector<pid_t> children_by_scanning(pid_t parent) {
    std::vector<pid_t> children = all_processes();
    std::erase_if(children, [&](pid_t pid) { return status_of(pid).parent != parent; });
    return children;
}

/// The fields of /proc/PID/stat that follow the name.
namespace field {
constexpr std::size_t state = 0;
constexpr std::size_t parent = 1;
constexpr std::size_t first_time = 11;
constexpr std::size_t last_time = 14;
constexpr std::size_t threads = 17;
constexpr std::size_t born = 19;
constexpr std::size_t caught_signals = 31;
}  // namespace field

Seconds seconds_of(const timeval& time) {
    return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

}  // namespace

fs::path folder_of(pid_t pid) {
    return "/proc/" + std::to_string(pid);
}

ProcessStatus status_of(pid_t pid) {
    const std::string text = read_system_file(folder_of(pid) / "stat").value_or("");
    // The name may hold spaces and brackets, so fields are counted from the last bracket.
    const auto fields = split(std::string_view(text).substr(text.rfind(')') + 1));
    if (fields.size() <= field::caught_signals) return {};
    const auto number = [&](std::size_t index) { return to_integer(fields[index]).value_or(0); };
    ProcessStatus status{
        .parent = static_cast<pid_t>(number(field::parent)),
        .born = number(field::born),
        .caught_signals = static_cast<std::uint32_t>(number(field::caught_signals)),
        .has_ended = is_among(fields[field::state].front(), "ZX") && number(field::threads) <= 1};
    for (std::size_t i = field::first_time; i <= field::last_time; ++i) {
        status.ticks += static_cast<double>(number(i));
    }
    return status;
}

bool runs_this_program(pid_t pid) {
    std::error_code gone;
    return equivalent(folder_of(pid) / "exe", "/proc/self/exe", gone);
}

std::vector<pid_t> all_processes() {
    std::vector<pid_t> pids;
    for (const fs::path& entry : entries_of("/proc")) {
        if (const auto pid = to_integer(entry.filename().string())) {
            pids.push_back(static_cast<pid_t>(*pid));
        }
    }
    return pids;
}

std::vector<pid_t> children_of(pid_t parent) {
    static const bool kernel_lists_children = access("/proc/thread-self/children", R_OK) == 0;
    if (!kernel_lists_children) return children_by_scanning(parent);
    std::vector<pid_t> children;
    for (const fs::path& thread : entries_of(folder_of(parent) / "task")) {
        const std::string list = read_system_file(thread / "children").value_or("");
        for (const std::string_view word : split(list)) {
            if (const auto pid = to_integer(word)) children.push_back(static_cast<pid_t>(*pid));
        }
    }
    return children;
}

std::vector<pid_t> descendants() {
    std::vector<pid_t> found = children_of(getpid());
    for (std::size_t next = 0; next < found.size(); ++next) {
        const std::vector<pid_t> children = children_of(found[next]);
        found.insert(found.end(), children.begin(), children.end());
    }
    return found;
}

Seconds descendants_cpu_seconds() {
    double ticks = 0;
    for (const pid_t pid : descendants()) ticks += status_of(pid).ticks;
    return ticks / static_cast<double>(sysconf(_SC_CLK_TCK));
}

Seconds reaped_cpu_seconds() {
    rusage reaped{};
    getrusage(RUSAGE_CHILDREN, &reaped);
    return seconds_of(reaped.ru_utime) + seconds_of(reaped.ru_stime);
}

}  // namespace berth::inline base
