// Processes that have outlived their supervisor. No parent leads to them any more, so they are
// found by the environment that they inherited.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "base/clock.hpp"

namespace berth::runtime {

/// An environment that has one of these entries, and also one that starts with `prefix`.
struct Trail {
    std::vector<std::string> entries;
    std::string prefix;

    /// A copy of a run's folder has the same marks as the original, which may be live.
    [[nodiscard]] static Trail of_legs(const std::vector<std::string>& marks,
                                       const std::filesystem::path& folder);
    [[nodiscard]] static Trail of_ranks(const std::vector<std::string>& log_stems);

    static auto fields(auto& self) { return std::tie(self.entries, self.prefix); }
};

/// Kills this user's processes that have a trail, but never those that berth descends from.
class LeftoverSweep {
public:
    explicit LeftoverSweep(Trail trail);

    /// Call when `due`; it waits for nothing. True once all have gone, or are given up as stuck.
    [[nodiscard]] bool advance();
    [[nodiscard]] Seconds due() const { return due_; }  ///< On the monotonic clock.

    [[nodiscard]] std::uint32_t killed() const { return killed_; }

    /// How many killed processes are held in the kernel, as by a hung driver. They cannot run
    /// again.
    [[nodiscard]] std::uint32_t stuck() const { return static_cast<std::uint32_t>(dying_.size()); }

private:
    void kill_if_on_trail(pid_t pid);

    Trail trail_;
    std::vector<pid_t> ancestors_;
    bool spares_berth_;
    std::map<pid_t, long long> dying_;  ///< Each pid with its start time, as pids are reused.
    std::uint32_t killed_ = 0;
    int clean_passes_ = 0;
    Seconds due_ = monotonic_seconds();
    Seconds gives_up_at_;
};

}  // namespace berth::runtime
