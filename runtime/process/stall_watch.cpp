#include "runtime/process/stall_watch.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "record/folder/run_folder.hpp"

namespace berth::runtime {
namespace {

constexpr double looks_per_timeout = 10;
constexpr Seconds shortest_period = 0.01;
constexpr Seconds longest_period = 5;

}  // namespace

StallWatch::StallWatch(const Launch& launch)
    : log_stem_(launch.log_stem),
      timeout_(launch.stall_timeout),
      period_(std::clamp(timeout_ / looks_per_timeout, shortest_period, longest_period)),
      due_(timeout_ == never ? never : monotonic_seconds()),
      clock_(2 * period_) {}

std::optional<Stall> StallWatch::look() {
    due_ = monotonic_seconds() + period_;
    const Seconds now = clock_.read();
    if (const std::string state = state_of_logs(); std::exchange(last_state_, state) != state) {
        last_progress_ = now;
    }
    const bool is_stalled = now - last_progress_ >= timeout_;
    if (std::exchange(is_stalled_, is_stalled) == is_stalled) return std::nullopt;
    return Stall{is_stalled};
}

/// With the times of writing, because a report that is written with > need not grow.
std::string StallWatch::state_of_logs() const {
    std::string state;
    for (const char* ending :
         {record::log_ending::output, record::log_ending::errors, record::log_ending::report}) {
        struct stat log{};
        if (stat((log_stem_ + ending).c_str(), &log) != 0) continue;
        state += fmt::format("{} {}.{} ", log.st_size, log.st_mtim.tv_sec, log.st_mtim.tv_nsec);
    }
    return state;
}

}  // namespace berth::runtime
