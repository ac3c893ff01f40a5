#include "analysis/status/checkpoint_search.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>

#include "base/text.hpp"

namespace berth::analysis {
namespace {

namespace fs = std::filesystem;

/// A data set may lie beside the script, so a search goes breadth first and then gives up.
constexpr std::size_t most_entries = 100'000;

/// Any script writes some files as it starts, such as its settings, and those prove nothing.
constexpr Seconds time_to_start_up = 60;

/// The kernel stamps files by a clock that moves in ticks.
constexpr Seconds longest_tick = 0.01;

/// A rank that has outlived its run writes after the record's last moment.
constexpr Seconds time_past_the_end = seconds_per_hour;

bool is_a_log(const fs::path& path) {
    constexpr std::array endings{".log", ".out", ".err", ".pyc", ".wandb"};
    return std::ranges::count(endings, path.extension().string()) > 0 ||
           path.filename().string().starts_with("events.out.tfevents");
}

/// The batch job's log is where this command's own errors go.
bool is_own_output(const struct stat& file) {
    struct stat errors{};
    return fstat(STDERR_FILENO, &errors) == 0 && errors.st_dev == file.st_dev &&
           errors.st_ino == file.st_ino;
}

/// The latest that it can have been. Lustre keeps only whole seconds.
Time time_of_writing(const struct stat& file) {
    const auto whole = static_cast<double>(file.st_mtim.tv_sec);
    if (file.st_mtim.tv_nsec == 0) return whole + 1;
    return whole + static_cast<double>(file.st_mtim.tv_nsec) / 1e9 + longest_tick;
}

}  // namespace

CheckpointSearch::CheckpointSearch(record::RunFolder folder, const record::RunRow& leg)
    : folder_(std::move(folder)),
      base_(leg.job_file.empty() ? fs::current_path() : fs::path(leg.job_file).parent_path()) {}

bool CheckpointSearch::finds_one_of(const record::JobHistory& job) {
    const record::AttemptRow attempt = job.last_attempt.value_or(record::AttemptRow{});
    const Time last = std::fmax(attempt.start, attempt.end);
    const Time end = last + time_past_the_end;
    const Time from = std::fmin(attempt.start + time_to_start_up, attempt.stop_time);
    // In a short attempt, a periodic save cannot be told from what was written at the start.
    const bool was_short = last - attempt.start < 2 * time_to_start_up;
    if (has_file_from(folder_.job_dir(job.row.folder), was_short ? attempt.start : from, end)) {
        return true;
    }
    if (has_file_from(base_, from, end)) return true;
    return std::ranges::any_of(split(job.row.command, " \t\n='\""), [&](std::string_view word) {
        const bool leaves_base =
            word.size() > 1 && (word.starts_with('/') || word.starts_with("../"));
        return leaves_base && has_file_from(base_ / word, from, end);
    });
}

bool CheckpointSearch::has_file_from(const fs::path& root, Time from, Time to) {
    const auto [known, is_new] = times_.try_emplace(root);
    if (is_new) known->second = times_under(root);
    const auto first = std::ranges::lower_bound(known->second, from);
    return first != known->second.end() && *first <= to;
}

std::vector<Time> CheckpointSearch::times_under(const fs::path& root) {
    std::vector<Time> times;
    std::size_t entries = 0;
    for (std::deque<fs::path> paths{root}; !paths.empty(); paths.pop_front()) {
        const fs::path& path = paths.front();
        struct stat status{};
        if (stat(path.c_str(), &status) != 0) continue;
        if (S_ISREG(status.st_mode) && !is_a_log(path) && !is_own_output(status)) {
            times.push_back(time_of_writing(status));
        }
        if (!S_ISDIR(status.st_mode) || record::RunFolder{path}.holds_a_run()) continue;
        std::error_code unreadable;
        for (fs::directory_iterator entry(path, unreadable), end;
             entry != end && ++entries <= most_entries; entry.increment(unreadable)) {
            if (!entry->path().filename().string().starts_with('.')) paths.push_back(entry->path());
        }
    }
    std::ranges::sort(times);
    return times;
}

}  // namespace berth::analysis
