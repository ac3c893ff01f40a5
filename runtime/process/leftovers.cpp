#include "runtime/process/leftovers.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>

#include <fmt/format.h>

#include "base/descriptor.hpp"
#include "base/process_tree.hpp"
#include "base/text.hpp"
#include "record/folder/run_folder.hpp"
#include "runtime/process/launch.hpp"

namespace berth::runtime {
namespace {

constexpr Seconds pass_period = 0.02;

/// A process with much memory on a GPU can take many seconds to go.
constexpr Seconds longest_wait = 60;

/// One pass can miss a process that forks or execs just then.
constexpr int clean_passes_needed = 2;

bool has_trail(pid_t pid, const Trail& trail) {
    const std::string text = read_system_file(folder_of(pid) / "environ").value_or("");
    const auto entries = split(text, std::string_view("\0", 1));
    return std::ranges::find_first_of(entries, trail.entries) != entries.end() &&
           std::ranges::any_of(
               entries, [&](std::string_view entry) { return entry.starts_with(trail.prefix); });
}

/// `folder` stands for the process that had the pid when it was opened, and never for a later one.
bool kill_through(const Descriptor& folder, pid_t pid) {
#ifdef SYS_pidfd_send_signal
    if (syscall(SYS_pidfd_send_signal, folder.number(), SIGKILL, nullptr, 0) == 0) return true;
    if (errno == ESRCH) return false;
#endif
    // Before Linux 5.1, or where a container forbids that call.
    return faccessat(folder.number(), "stat", F_OK, 0) == 0 && kill(pid, SIGKILL) == 0;
}

}  // namespace

Trail Trail::of_legs(const std::vector<std::string>& marks, const std::filesystem::path& folder) {
    Trail trail{.prefix = fmt::format("BERTH_JOB_DIR={}/", folder.string())};
    for (const std::string& mark : marks) {
        trail.entries.push_back(fmt::format("{}={}", run_mark_variable, mark));
    }
    return trail;
}

Trail Trail::of_ranks(const std::vector<std::string>& log_stems) {
    Trail trail{.prefix = fmt::format("{}=", run_mark_variable)};
    for (const std::string& stem : log_stems) {
        trail.entries.push_back(fmt::format("BERTH_REPORT={}{}", stem, record::log_ending::report));
    }
    return trail;
}

// If a leftover started this very run, all of the run's processes have inherited the trail.
LeftoverSweep::LeftoverSweep(Trail trail)
    : trail_(std::move(trail)),
      spares_berth_(has_trail(getpid(), trail_)),
      gives_up_at_(due_ + longest_wait) {
    for (pid_t pid = getpid(); pid > 0; pid = status_of(pid).parent) ancestors_.push_back(pid);
}

bool LeftoverSweep::advance() {
    std::erase_if(dying_, [](const auto& victim) {
        const ProcessStatus status = status_of(victim.first);
        return status.has_ended || status.born != victim.second;
    });
    for (const pid_t pid : all_processes()) kill_if_on_trail(pid);
    clean_passes_ = dying_.empty() ? clean_passes_ + 1 : 0;
    due_ = monotonic_seconds() + pass_period;
    return clean_passes_ >= clean_passes_needed || due_ >= gives_up_at_;
}

void LeftoverSweep::kill_if_on_trail(pid_t pid) {
    if (dying_.contains(pid) || std::ranges::count(ancestors_, pid) > 0) return;
    // Opened first: if what is read below is of a later owner of the pid, the kill finds nobody.
    const Descriptor folder = Descriptor::try_open(folder_of(pid), O_RDONLY | O_DIRECTORY);
    struct stat owner{};
    if (fstat(folder.number(), &owner) != 0 || owner.st_uid != geteuid()) return;
    if (!has_trail(pid, trail_) || (spares_berth_ && runs_this_program(pid))) return;
    const long long born = status_of(pid).born;
    if (!kill_through(folder, pid)) return;
    dying_.emplace(pid, born);
    ++killed_;
}

}  // namespace berth::runtime
