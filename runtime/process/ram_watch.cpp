#include "runtime/process/ram_watch.hpp"

#include <algorithm>
#include <ctime>
#include <map>
#include <string>
#include <utility>

#include "base/clock.hpp"
#include "base/descriptor.hpp"
#include "base/process_tree.hpp"
#include "base/text.hpp"

namespace berth::runtime {
namespace {

/// A task is sampled less often as it ages.
constexpr Seconds shortest_sampling_period = 0.02;
constexpr Seconds longest_sampling_period = 1;
constexpr double sampling_period_per_age = 0.1;

/// The kernel walks a process's pages to measure it. That gets this share of a core, and may use at
/// once what it has saved up over this long.
constexpr double sampling_share = 0.002;
constexpr Seconds sampling_saved_for = 50;

/// No pages are walked to add less than this to the peak, as a shell beside its program would.
constexpr std::uint64_t negligible_percent = 2;

constexpr std::uint64_t kibibyte = 1024;

/// Reads a line such as "Pss:  214 kB" in the process's file. A process that has ended has 0.
std::uint64_t bytes_in(pid_t pid, const char* file, std::string_view heading) {
    const std::string text = read_system_file(folder_of(pid) / file).value_or("");
    const auto words = split(text);
    const auto line = std::ranges::find(words, heading);
    if (words.end() - line < 2) return 0;
    return kibibyte * static_cast<std::uint64_t>(to_integer(line[1]).value_or(0));
}

std::uint64_t resident_bytes(pid_t pid) {
    return bytes_in(pid, "status", "VmRSS:");
}

}  // namespace

RamWatch::RamWatch() : started_(monotonic_seconds()), due_(started_ + shortest_sampling_period) {}

void RamWatch::note_reaped(const rusage& usage) {
    peak_bytes_ = std::max(peak_bytes_, kibibyte * static_cast<std::uint64_t>(usage.ru_maxrss));
}

std::uint64_t RamWatch::peak_bytes_so_far() const {
    std::uint64_t peak = peak_bytes_;
    for (const pid_t pid : descendants()) peak = std::max(peak, bytes_in(pid, "status", "VmHWM:"));
    return peak;
}

void RamWatch::look() {
    const std::clock_t before = std::clock();
    if (unread_.empty()) {
        begin_sample();
    } else {
        shares_.push_back({unread_.back(), bytes_in(unread_.back(), "smaps_rollup", "Pss:")});
        unread_.pop_back();
        if (unread_.empty()) end_sample();
    }
    const Seconds now = monotonic_seconds();
    const Seconds cost = static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC;
    paid_for_at_ = std::max(paid_for_at_, now - sampling_saved_for) + cost / sampling_share;
    const Seconds period = std::clamp(sampling_period_per_age * (now - started_),
                                      shortest_sampling_period, longest_sampling_period);
    due_ = unread_.empty() ? std::max(now + period, paid_for_at_) : now;
}

/// Resident sizes are cheap to read, and their sum shows whether there can be a new peak at all.
void RamWatch::begin_sample() {
    const std::vector<pid_t> processes = descendants();
    if (processes.size() < 2) return;
    std::map<pid_t, std::uint64_t> resident;
    std::uint64_t at_most = 0;
    for (const pid_t pid : processes) {
        const std::uint64_t bytes = resident[pid] = resident_bytes(pid);
        // Between vfork and exec, a child shows its parent's memory as its own.
        if (bytes == resident[status_of(pid).parent]) continue;
        unread_.push_back(pid);
        at_most += bytes;
        peak_bytes_ = std::max(peak_bytes_, bytes);
    }
    if (100 * at_most <= (100 + negligible_percent) * peak_bytes_) unread_.clear();
}

/// What a process has given up during the sample may have been counted for the others since.
void RamWatch::end_sample() {
    std::uint64_t sum = 0;
    for (const auto& [pid, bytes] : std::exchange(shares_, {})) {
        sum += std::min(bytes, resident_bytes(pid));
    }
    peak_bytes_ = std::max(peak_bytes_, sum);
}

}  // namespace berth::runtime
