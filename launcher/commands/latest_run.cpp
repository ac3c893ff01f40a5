#include "launcher/commands/latest_run.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "base/cache_folder.hpp"
#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "launcher/terminal/console.hpp"
#include "record/storage/run_watch.hpp"

namespace berth::launcher {
namespace {

struct DatedRun {
    Time time = -never;
    std::filesystem::path folder;
};

/// It holds the time of the start, a blank, and the run's absolute path.
std::optional<std::filesystem::path> note_for_this_folder() {
    const auto cache = cache_folder(current_environment());
    std::error_code gone;
    const std::filesystem::path here = std::filesystem::current_path(gone);
    if (!cache || gone) return std::nullopt;
    return *cache / "latest" / record::folder_name(here.string());
}

DatedRun noted_run() {
    const auto path = note_for_this_folder();
    const std::string note = path ? read_system_file(*path).value_or("") : "";
    const std::size_t blank = note.find(' ');
    const std::optional<Time> start = to_double(note.substr(0, blank));
    const record::RunFolder run{note.substr(blank + 1)};
    if (!start || !run.holds_a_run()) return {};
    std::error_code unreadable;
    const std::filesystem::path nearby = relative(run.root, unreadable);
    return {*start, nearby.empty() || *nearby.begin() == ".." ? run.root : nearby};
}

/// With the time at which each was last written, the latest first.
std::vector<DatedRun> runs_nearby() {
    std::vector<DatedRun> runs;
    const auto consider = [&](const record::RunFolder& run) {
        struct stat file{};
        if (stat(run.journal().c_str(), &file) == 0 || stat(run.record().c_str(), &file) == 0) {
            runs.push_back({static_cast<Time>(file.st_mtime + 1), run.root.lexically_normal()});
        }
    };
    consider({"."});
    std::error_code unreadable;
    for (const char* parent : {".", "runs"}) {
        for (const auto& entry : std::filesystem::directory_iterator(parent, unreadable)) {
            if (entry.is_directory(unreadable)) consider({entry.path()});
        }
    }
    std::ranges::sort(runs, std::greater{}, &DatedRun::time);
    return runs;
}

Time start_of_last_leg(const std::filesystem::path& folder) try {
    const record::RunWatch watch(record::RunFolder{folder});
    const record::RunRow* leg = watch.state().last_leg();
    return leg != nullptr ? leg->start : -never;
} catch (const std::runtime_error&) {
    return -never;  // as for another user's private run
}

}  // namespace

void note_as_latest_run(const std::filesystem::path& out) {
    const auto note = note_for_this_folder();
    if (!note) return;
    std::error_code ignored;
    create_directories(note->parent_path(), ignored);
    permissions(note->parent_path(), std::filesystem::perms::owner_all, ignored);
    std::ignore = Descriptor::try_open(*note, O_WRONLY | O_CREAT | O_TRUNC)
                      .write(fmt::format("{} {}", Clock().now(), absolute(out, ignored).string()));
}

std::filesystem::path latest_run() {
    DatedRun latest = noted_run();
    // A run starts before it is last written, so few records need to be opened.
    for (const auto& [written, folder] : runs_nearby()) {
        if (written < latest.time) break;
        if (folder == latest.folder) continue;
        if (const Time start = start_of_last_leg(folder); start > latest.time) {
            latest = {start, folder};
        }
    }
    if (latest.folder.empty()) {
        throw InputError(
            "no run has been started from this folder, and none lies in it or in runs/; name the "
            "folder of a run");
    }
    print_status(fmt::format("berth: the latest run is {}\n",
                             on_one_line(shell_quote(latest.folder.string()))));
    return latest.folder;
}

}  // namespace berth::launcher
