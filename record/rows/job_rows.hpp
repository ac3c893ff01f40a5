// The tables that describe jobs and their attempts.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>

#include "policies/scheduling/job.hpp"
#include "policies/scheduling/wait.hpp"
#include "record/rows/units.hpp"

namespace berth::record {

struct JobRow {
    static constexpr std::string_view table = "jobs";
    JobId job{};
    std::string name;
    std::string sweep;
    std::string command;
    std::int32_t ranks = 1;
    std::string job_class;
    JobState state{};
    std::string note;
    Shape shape{};
    PoolId pool{};
    std::int32_t priority = 0;
    Seconds estimate = unknown;
    std::int32_t checkpoints = 0;
    std::int32_t slots = 1;
    Time deadline = unknown;
    std::string folder;         ///< Under logs/ and jobs/.
    std::int32_t failures = 0;  ///< The attempts that count against its retries.
    std::string fingerprint;    ///< A hash of all that decides how it runs; empty if not known.
    std::int32_t first_attempt = 0;  ///< The attempts before this one are superseded by a rerun.
    std::int32_t max_parallel = no_number;
    double ram_bytes = unknown;     ///< The host memory that it asked for, for each rank.
    double fraction = 1;            ///< The part of a slot that each rank asked for.
    double reserved_gpu_bytes = 0;  ///< What each rank of a job that may have neighbours reserved.
    std::int32_t share = 0;

    /// What such an attempt reported is no result of the job as it is now.
    [[nodiscard]] bool is_superseded(std::int32_t attempt) const { return attempt < first_attempt; }

    [[nodiscard]] JobId key() const { return job; }
    static void columns(auto& row, auto column) {
        column("job", row.job);
        column("name", row.name);
        column("sweep", row.sweep);
        column("command", row.command);
        column("ranks", row.ranks);
        column("job_class", row.job_class);
        column("state", row.state);
        column("note", row.note);
        column("shape", row.shape);
        column("pool", row.pool);
        column("priority", row.priority);
        column("estimate", row.estimate, unit::seconds);
        column("checkpoints", row.checkpoints);
        column("slots", row.slots);
        column("deadline", row.deadline, unit::time);
        column("folder", row.folder);
        column("failures", row.failures);
        column("fingerprint", row.fingerprint);
        column("first_attempt", row.first_attempt);
        column("max_parallel", row.max_parallel);
        column("ram_bytes", row.ram_bytes, "B");
        column("fraction", row.fraction, unit::ratio);
        column("reserved_gpu_bytes", row.reserved_gpu_bytes, "B");
        column("share", row.share);
    }
};

struct ParameterRow {
    static constexpr std::string_view table = "parameters";
    JobId job{};
    std::string name;
    std::string value;

    static void columns(auto& row, auto column) {
        column("job", row.job);
        column("name", row.name);
        column("value", row.value);
    }
};

/// Why an attempt ended without success.
enum class EndReason : std::uint8_t {
    none,
    rank_failed,
    timed_out,
    stalled,
    interrupted,
    out_of_time,
    cancelled,
    lost,
    preempted,
    moved,
    paused,    ///< A study may take the trial up again.
    stopped,   ///< A study has given the trial up.
    failed,    ///< A study has found that the trial cannot succeed.
    released,  ///< A service no longer needs the replica.
    parted,
    crowded_out,
    given_up,  ///< A replica ended by itself, or its service could not use it.
};
constexpr auto names_of(EndReason /*tag*/) {
    return std::to_array<std::string_view>({"none", "rank_failed", "timed_out", "stalled",
                                            "interrupted", "out_of_time", "cancelled", "lost",
                                            "preempted", "moved", "paused", "stopped", "failed",
                                            "released", "parted", "crowded_out", "given_up"});
}

struct AttemptRow {
    static constexpr std::string_view table = "attempts";
    JobId job{};
    std::int32_t attempt = 0;
    JobState state = JobState::running;
    Time start = unknown;
    Time end = unknown;
    double slowdown = 1;
    double locality_penalty = unknown;
    std::string placement_reason;
    std::int32_t exit_code = no_number;
    std::int32_t failed_rank = no_number;
    std::string failure;
    std::string log;
    std::string log_tail;
    EndReason end_reason{};
    Time stop_time = unknown;  ///< When its ranks were asked to stop for the end of the leg.
    std::string commit;        ///< Of the repository that it ran from; empty outside one.
    std::string code;  ///< A hash of what differs from the commit; empty if nothing is known to.
    double peak_ram_bytes = unknown;  ///< The most host memory that any one rank held.
    double crowding = 1;  ///< Its time over what it would have taken with no neighbours.

    [[nodiscard]] auto key() const { return std::tuple(job, attempt); }
    static void columns(auto& row, auto column) {
        column("job", row.job);
        column("attempt", row.attempt);
        column("state", row.state);
        column("start", row.start, unit::time);
        column("end", row.end, unit::time);
        column("slowdown", row.slowdown, unit::ratio);
        column("locality_penalty", row.locality_penalty, unit::ratio);
        column("placement_reason", row.placement_reason);
        column("exit_code", row.exit_code);
        column("failed_rank", row.failed_rank);
        column("failure", row.failure);
        column("log", row.log);
        column("log_tail", row.log_tail);
        column("end_reason", row.end_reason);
        column("stop_time", row.stop_time, unit::time);
        column("commit", row.commit);
        column("code", row.code);
        column("peak_ram_bytes", row.peak_ram_bytes, "B");
        column("crowding", row.crowding, unit::ratio);
    }
};

/// One rank of one attempt.
struct RankId {
    JobId job{};
    std::int32_t attempt = 0;
    std::int32_t rank = 0;

    friend auto operator<=>(const RankId&, const RankId&) = default;
    static void columns(auto& id, auto column) {
        column("job", id.job);
        column("attempt", id.attempt);
        column("rank", id.rank);
    }
};

struct PlacementRow {
    static constexpr std::string_view table = "placements";
    RankId of;
    SlotId slot{};
    Time end = unknown;
    std::int32_t exit_code = no_number;

    [[nodiscard]] auto key() const { return std::tuple(of, slot); }
    static void columns(auto& row, auto column) {
        RankId::columns(row.of, column);
        column("slot", row.slot);
        column("end", row.end, unit::time);
        column("exit_code", row.exit_code);
    }
};

/// `job` waits for those from `first` to `last`, inclusive.
struct DependencyRow {
    static constexpr std::string_view table = "dependencies";
    JobId job{};
    JobId first{};
    JobId last{};
    LegId leg{};
    std::int32_t any_outcome = 0;  ///< 1 if they need only end, and 0 if they must succeed.

    static void columns(auto& row, auto column) {
        column("job", row.job);
        column("first", row.first);
        column("last", row.last);
        column("leg", row.leg);
        column("any_outcome", row.any_outcome);
    }
};

/// A job file that was added to the live run, kept so that a resumed run has its jobs too.
struct SubmissionRow {
    static constexpr std::string_view table = "submissions";
    std::string file;
    std::string folder;  ///< Where its relative paths start.
    std::string text;

    static void columns(auto& row, auto column) {
        column("file", row.file);
        column("folder", row.folder);
        column("text", row.text);
    }
};

/// The scheduler's latest reason why a queued job has not started.
struct WaitRow {
    static constexpr std::string_view table = "waits";
    JobId job{};
    LegId leg{};
    WaitReason reason{};
    std::int32_t other_job = no_number;
    Time until = unknown;
    std::int32_t free_slots = no_number;

    [[nodiscard]] JobId key() const { return job; }
    static void columns(auto& row, auto column) {
        column("job", row.job);
        column("leg", row.leg);
        column("reason", row.reason);
        column("other_job", row.other_job);
        column("until", row.until, unit::time);
        column("free_slots", row.free_slots);
    }
};

}  // namespace berth::record
