// What a worker and a rank's supervisor say to each other. Times are on the monotonic clock.
#pragma once

#include <csignal>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "policies/cluster/cluster.hpp"
#include "policies/core/time.hpp"

namespace berth::runtime {

/// The shell's exit codes.
inline constexpr int exit_cannot_start = 126;
inline constexpr int exit_not_found = 127;
inline constexpr int exit_after_signal = 128;

/// A file of this name beside a rank's logs says that the coordinator has given the rank up, so
/// that its lease will never be renewed. It needs no help from the worker.
inline constexpr const char* given_up_ending = ".lost";

/// For a supervisor that has no rank.
struct Launch {
    std::vector<std::string> argv;
    std::vector<std::string> environment;  ///< Each "NAME=value".
    std::string cwd;
    CpuList cpus;
    std::string job_dir;
    std::string log_stem;
    int stop_signal = SIGTERM;
    bool stops_whole_group = false;
    Seconds stall_timeout = never;
    Seconds grace = 0;  ///< If SIGTERM comes to the supervisor or its worker.

    static auto fields(auto& self) {
        return std::tie(self.argv, self.environment, self.cwd, self.cpus, self.job_dir,
                        self.log_stem, self.stop_signal, self.stops_whole_group, self.stall_timeout,
                        self.grace);
    }
};

/// Send the stop signal, and SIGKILL after the grace.
struct StopRequest {
    Seconds grace = 0;

    static auto fields(auto& self) { return std::tie(self.grace); }
};

using SupervisorCommand = std::variant<Launch, StopRequest>;

/// The CPU time of the rank and all its descendants so far.
struct CpuUsed {
    Seconds time = 0;
    Seconds cpu_seconds = 0;

    static auto fields(auto& self) { return std::tie(self.time, self.cpu_seconds); }
};

/// The rank has shown no progress for its `stall_timeout`, or now shows some again.
struct Stall {
    bool is_stalled = true;

    static auto fields(auto& self) { return std::tie(self.is_stalled); }
};

/// Sent when no process of the rank is left. Unless it was lost, the supervisor then takes another.
struct ProcessExit {
    Seconds time = 0;  ///< When the main process ended.
    int code = 0;
    int signal = 0;  ///< That ended it, if one did.
    bool was_stopped = false;
    std::string last_errors;  ///< The end of its standard error, if it failed.
    bool was_lost = false;    ///< By no fault of its own; `last_errors` then says how.

    /// For a process whose end nobody saw.
    [[nodiscard]] static ProcessExit lost(Time time, std::string cause) {
        return {.time = time,
                .code = exit_after_signal + SIGKILL,
                .last_errors = std::move(cause),
                .was_lost = true};
    }

    static auto fields(auto& self) {
        return std::tie(self.time, self.code, self.signal, self.was_stopped, self.last_errors,
                        self.was_lost);
    }
};

using SupervisorEvent = std::variant<CpuUsed, Stall, ProcessExit>;

/// In the environment of every process of a run's jobs, by which their leftovers are found.
inline constexpr const char* run_mark_variable = "BERTH_RUN_MARK";

}  // namespace berth::runtime
