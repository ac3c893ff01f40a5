// What a worker and a task's supervisor say to each other. Times are on the monotonic clock.
#pragma once

#include <csignal>
#include <cstdint>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "policies/cluster/cluster.hpp"
#include "policies/core/time.hpp"
#include "runtime/process/attachment.hpp"

namespace berth::runtime {

/// The shell's exit codes.
inline constexpr int exit_cannot_start = 126;
inline constexpr int exit_not_found = 127;
inline constexpr int exit_after_signal = 128;

/// A file of this name beside a task's logs says that the coordinator has given the task up, so
/// that its lease will never be renewed. The file reaches a supervisor whose worker is frozen.
inline constexpr const char* given_up_ending = ".lost";

/// Another name for a job's folder.
struct FolderLink {
    std::string path;
    std::string target;

    static auto fields(auto& self) { return std::tie(self.path, self.target); }
};

/// Asks an idle supervisor to start a task.
struct Launch {
    std::vector<std::string> argv;
    std::string environment;  ///< Entries "NAME=value", each ended by a null character.
    std::string cwd;
    CpuList cpus;
    std::string job_dir;
    std::string log_stem;
    std::vector<std::string> other_job_dirs;  ///< Made if they are missing.
    std::vector<FolderLink> links;            ///< Likewise.
    std::string spares_folder;                ///< As in RankPlan.
    int stop_signal = SIGTERM;
    bool stops_whole_group = false;
    Seconds stall_timeout = never;
    Seconds grace = 0;  ///< Used if SIGTERM comes to the supervisor or its worker.
    std::optional<Attachment> attachment;
    std::string snapshot;      ///< As in RankPlan.
    bool reports_use = false;  ///< The first CpuUsed comes early, and each has the peak of memory.

    static auto fields(auto& self) {
        return std::tie(self.argv, self.environment, self.cwd, self.cpus, self.job_dir,
                        self.log_stem, self.other_job_dirs, self.links, self.spares_folder,
                        self.stop_signal, self.stops_whole_group, self.stall_timeout, self.grace,
                        self.attachment, self.snapshot, self.reports_use);
    }
};

/// Asks a supervisor to send the stop signal, and SIGKILL after the grace.
struct StopRequest {
    Seconds grace = 0;

    static auto fields(auto& self) { return std::tie(self.grace); }
};

/// Makes a new supervisor the keeper of an MPS daemon; see mps_keeper.hpp.
struct KeepMps {
    std::string gpu;  ///< Its UUID.
    CpuList cpus;

    static auto fields(auto& self) { return std::tie(self.gpu, self.cpus); }
};

using SupervisorCommand = std::variant<Launch, StopRequest, ConsoleCommand, KeepMps>;

/// The CPU time of the task and all its descendants so far.
struct CpuUsed {
    Seconds time = 0;
    Seconds cpu_seconds = 0;
    std::uint64_t peak_ram_bytes = 0;  ///< 0 unless the launch `reports_use`.

    static auto fields(auto& self) {
        return std::tie(self.time, self.cpu_seconds, self.peak_ram_bytes);
    }
};

/// The task has shown no progress for its `stall_timeout`, or now shows some again.
struct Stall {
    bool is_stalled = true;

    static auto fields(auto& self) { return std::tie(self.is_stalled); }
};

/// Sent when no process of the task is left. The supervisor then takes another task, unless
/// this one was lost.
struct ProcessExit {
    Seconds time = 0;  ///< When the main process ended.
    int code = 0;
    int signal = 0;  ///< The signal that ended the main process, if one did.
    bool was_stopped = false;
    std::string last_errors;  ///< The end of its standard error, if it failed.
    bool was_lost = false;    ///< The task ended by no fault of its own; `last_errors` says how.
    std::string log_ending;   ///< Of the log to read if it failed; empty if it printed nothing.
    CpuUsed cpu;              ///< The task's total, with a time of 0 if it is not known.
    int pid = 0;              ///< That of the main process.
    std::uint64_t peak_ram_bytes = 0;  ///< Of the task and its descendants; 0 if it is not known.
    bool was_out_of_memory = false;

    /// For a process whose end nobody saw.
    [[nodiscard]] static ProcessExit lost(Time time, std::string cause) {
        return {.time = time,
                .code = exit_after_signal + SIGKILL,
                .last_errors = std::move(cause),
                .was_lost = true};
    }

    static auto fields(auto& self) {
        return std::tie(self.time, self.code, self.signal, self.was_stopped, self.last_errors,
                        self.was_lost, self.log_ending, self.cpu, self.pid, self.peak_ram_bytes,
                        self.was_out_of_memory);
    }
};

using SupervisorEvent = std::variant<CpuUsed, Stall, ProcessExit, ConsoleEvent, InterruptedByKey>;

/// The variable by which leftovers are found. Every process of a run's jobs has it.
inline constexpr const char* run_mark_variable = "BERTH_RUN_MARK";

}  // namespace berth::runtime
