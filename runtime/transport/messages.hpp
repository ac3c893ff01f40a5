// All that travels between the coordinator and the workers. Messages from one sender arrive in
// order. Workers deal in tasks, and know nothing of jobs.
//
//   worker                       coordinator
//     Hello  ───────────────────►
//            ◄─────────────────── Assign
//     PortReserved..., Ready ───►
//            ◄─────────────────── FindNonce
//     NonceSought ──────────────►
//            ◄─────────────────── StartMeters, then StartTask, StopTask, ReadMeters...
//     Reported, Measured, TaskEnded... ───►
//     Beat ─────────────────────►
//            ◄─────────────────── BeatAck
//            ◄─────────────────── ShutDown
//     Goodbye ──────────────────►
//            ◄─────────────────── Leave, once the record is finished
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "policies/cluster/layout.hpp"
#include "record/rows/rows.hpp"
#include "runtime/jobs/contract.hpp"
#include "runtime/jobs/report_line.hpp"
#include "runtime/meters/duty.hpp"
#include "runtime/process/launch.hpp"
#include "runtime/process/leftovers.hpp"
#include "runtime/transport/doorbell.hpp"

namespace berth::runtime {

struct AssignedSlot {
    SlotId id{};
    CpuList cpus;
    int cores = 1;
    std::string gpu;  ///< The UUID of the slot's GPU, if it has one.

    static auto fields(auto& self) { return std::tie(self.id, self.cpus, self.cores, self.gpu); }
};

struct Assign {
    std::vector<AssignedSlot> slots;
    MeterDuty meters;
    Time hello_received = 0;
    Time sent = 0;
    Seconds heartbeat_timeout = never;

    static auto fields(auto& self) {
        return std::tie(self.slots, self.meters, self.hello_received, self.sent,
                        self.heartbeat_timeout);
    }
};

/// Finds out whether the worker shares the run's folder with the coordinator.
struct FindNonce {
    std::string file;
    std::string nonce;

    static auto fields(auto& self) { return std::tie(self.file, self.nonce); }
};

struct StartMeters {
    MeterId first{};

    static auto fields(auto& self) { return std::tie(self.first); }
};

/// A job is starting or has ended under this worker's meters.
struct ReadMeters {
    std::vector<std::string> board_uuids;  ///< Those of the job's GPUs that this worker meters.

    static auto fields(auto& self) { return std::tie(self.board_uuids); }
};

/// One process that a worker runs: a rank of a job's attempt, or of a probe.
enum class TaskId : std::uint32_t {};

struct TaskSpec {
    SlotId slot{};
    RankPlan plan;                 ///< With no `log_stem`, its files go to a scratch folder.
    bool uses_port = false;        ///< The slot's reserved port is now this attempt's.
    Seconds grace = 0;             ///< The grace of a stop that does not come from the coordinator.
    std::int32_t job = no_number;  ///< Only to label the task's rows.
    std::optional<Attachment> attachment;

    static auto fields(auto& self) {
        return std::tie(self.slot, self.plan, self.uses_port, self.grace, self.job,
                        self.attachment);
    }
};

struct StartTask {
    TaskId task{};
    TaskSpec spec;

    static auto fields(auto& self) { return std::tie(self.task, self.spec); }
};

struct StopTask {
    TaskId task{};
    Seconds grace = 0;

    static auto fields(auto& self) { return std::tie(self.task, self.grace); }
};

struct FromConsole {
    TaskId task{};
    ConsoleCommand command;

    static auto fields(auto& self) { return std::tie(self.task, self.command); }
};

struct EndLeftovers {
    WorkerId owner{};  ///< The lost worker that left them; for an earlier leg's, the receiver.
    Trail trail;

    static auto fields(auto& self) { return std::tie(self.owner, self.trail); }
};

struct ShutDown {};

using WorkerCommand = std::variant<Assign, FindNonce, StartMeters, ReadMeters, StartTask, StopTask,
                                   FromConsole, EndLeftovers, ShutDown>;

/// Ends the process as a whole, and so is not one of its worker's commands.
struct Leave {
    bool all_are_present = true;  ///< MPI can be finalised only if this is true.

    static auto fields(auto& self) { return std::tie(self.all_are_present); }
};

struct Hello {
    Inventory inventory;
    std::vector<std::string> board_uuids;  ///< The GPUs that the worker can meter.

    static auto fields(auto& self) { return std::tie(self.inventory, self.board_uuids); }
};

/// Sent before Hello or Ready if the run cannot be done right on this worker, and must not start.
struct RunRefused {
    std::string text;  ///< The cause and the remedy.

    static auto fields(auto& self) { return std::tie(self.text); }
};

struct NonceSought {
    bool was_found = false;

    static auto fields(auto& self) { return std::tie(self.was_found); }
};

struct Ready {
    std::uint32_t meter_count = 0;

    static auto fields(auto& self) { return std::tie(self.meter_count); }
};

/// The port for the next attempt whose rank 0 runs on this slot. Having one ready lets a whole
/// gang start with no round trip.
struct PortReserved {
    SlotId slot{};
    int port = 0;

    static auto fields(auto& self) { return std::tie(self.slot, self.port); }
};

struct Reported {
    TaskId task{};
    Time time = 0;
    std::vector<ReportLine> lines;

    static auto fields(auto& self) { return std::tie(self.task, self.time, self.lines); }
};

struct Measured {
    std::vector<record::Row> rows;

    static auto fields(auto& self) { return std::tie(self.rows); }
};

/// What the GPU of a slot with a rank has just been doing.
struct GpuUsed {
    record::UtilisationRow row;

    static auto fields(auto& self) { return std::tie(self.row); }
};

/// What a task whose plan `reports_use` has lately used. The last one is for its whole life.
struct TaskUsed {
    TaskId task{};
    double busy_threads = 0;  ///< CPU seconds in a second.
    std::uint64_t peak_ram_bytes = 0;

    static auto fields(auto& self) {
        return std::tie(self.task, self.busy_threads, self.peak_ram_bytes);
    }
};

/// A GPU has fallen off the bus or needs a reset. Sent once, by the worker that meters it.
struct GpuLost {
    std::string board_uuid;

    static auto fields(auto& self) { return std::tie(self.board_uuid); }
};

/// Follows the last of the rank's reports.
struct TaskEnded {
    TaskId task{};
    ProcessExit exit;  ///< The exit's time is on the run's clock.

    static auto fields(auto& self) { return std::tie(self.task, self.exit); }
};

/// The rank has shown no progress for its plan's `stall_timeout`, or now shows some again.
struct TaskStalled {
    TaskId task{};
    bool is_stalled = true;

    static auto fields(auto& self) { return std::tie(self.task, self.is_stalled); }
};

struct ToConsole {
    TaskId task{};
    ConsoleEvent event;

    static auto fields(auto& self) { return std::tie(self.task, self.event); }
};

struct Warning {
    std::string text;

    static auto fields(auto& self) { return std::tie(self.text); }
};

/// A signal asks the run to stop.
struct Signalled {
    Seconds longest_grace = never;
    bool kill_may_follow = false;

    friend bool operator==(const Signalled&, const Signalled&) = default;

    static auto fields(auto& self) { return std::tie(self.longest_grace, self.kill_may_follow); }
};

struct LeftoversEnded {
    WorkerId owner{};
    std::uint32_t killed = 0;
    std::uint32_t stuck = 0;  ///< How many of the killed will not end.

    static auto fields(auto& self) { return std::tie(self.owner, self.killed, self.stuck); }
};

struct Beat {
    Seconds sent = 0;  ///< On the worker's monotonic clock.

    static auto fields(auto& self) { return std::tie(self.sent); }
};

/// The worker can start no more ranks.
struct SpawnerLost {};

/// MPI can no longer reach the worker. The coordinator's own transport says so in its name.
struct Unreachable {};

struct Goodbye {};

using WorkerMessage =
    std::variant<Hello, RunRefused, Ready, NonceSought, PortReserved, Reported, Measured, GpuUsed,
                 GpuLost, TaskStalled, TaskEnded, ToConsole, Warning, Signalled, LeftoversEnded,
                 Beat, SpawnerLost, Unreachable, Goodbye, TaskUsed>;

/// The transport answers a Beat by itself.
struct BeatAck {
    Seconds sent = 0;  ///< The beat's own.

    static auto fields(auto& self) { return std::tie(self.sent); }
};

using Message = std::variant<WorkerCommand, WorkerMessage, Leave, BeatAck, DoorbellAddress>;

struct Envelope {
    WorkerId from{};
    WorkerMessage message;
};

}  // namespace berth::runtime
