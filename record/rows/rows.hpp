// The record's tables, each defined once: `columns` gives both the journal's encoding and the HDF5
// dataset, with its units. docs/record.md describes them for readers.
//
// A row that has a `key` is a revision: it replaces the earlier row with that key. The others are
// only ever appended. Any change to what is stored needs a new `record_format_version`, and a new
// table says which with `since_version`.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <variant>

#include "policies/accounting/energy.hpp"
#include "policies/core/ids.hpp"
#include "policies/scheduling/events.hpp"
#include "record/rows/service_rows.hpp"
#include "record/rows/study_rows.hpp"

namespace berth::record {

inline constexpr std::uint32_t record_format_version = 2;

enum class LegState : std::uint8_t { running, finished, interrupted };
constexpr auto names_of(LegState /*tag*/) {
    return std::to_array<std::string_view>({"running", "finished", "interrupted"});
}

/// A run has one leg, and one more each time it is resumed.
struct RunRow {
    static constexpr std::string_view table = "run";
    LegState state{};
    Time start = unknown;
    Time end = unknown;
    std::string job_file;
    std::string host;
    std::string berth_version;
    std::string placement;
    std::string order;
    LegId leg{};
    Time time_limit = unknown;
    std::string mark;  ///< In the environment of every process of its jobs.
    std::string note;

    [[nodiscard]] LegId key() const { return leg; }
    static void columns(auto& row, auto column) {
        column("leg", row.leg);
        column("state", row.state);
        column("start", row.start, unit::time);
        column("end", row.end, unit::time);
        column("job_file", row.job_file);
        column("host", row.host);
        column("berth_version", row.berth_version);
        column("placement", row.placement);
        column("order", row.order);
        column("time_limit", row.time_limit, unit::time);
        column("mark", row.mark);
        column("note", row.note);
    }
};

/// One key of the job file's [site], kept as text for the report to apply.
struct SiteRow {
    static constexpr std::string_view table = "site";
    std::string setting;
    std::string value;
    LegId leg{};

    static void columns(auto& row, auto column) {
        column("leg", row.leg);
        column("setting", row.setting);
        column("value", row.value);
    }
};

struct SlotRow {
    static constexpr std::string_view table = "slots";
    SlotId slot{};
    std::string node;
    std::int32_t number = 0;
    WorkerId worker{};
    std::string device;
    std::string uuid;
    std::string board_uuid;
    double board_share = unknown;
    std::int64_t memory_bytes = no_number;
    std::string cpus;
    double cpu_threads = 0;
    std::int32_t island = 0;
    std::string switches;
    LegId leg{};
    std::string fault;  ///< Why it was taken out of service.

    [[nodiscard]] SlotId key() const { return slot; }
    [[nodiscard]] bool is_gpu() const { return !uuid.empty(); }
    static void columns(auto& row, auto column) {
        column("slot", row.slot);
        column("node", row.node);
        column("number", row.number);
        column("worker", row.worker);
        column("device", row.device);
        column("uuid", row.uuid);
        column("board_uuid", row.board_uuid);
        column("board_share", row.board_share, unit::ratio);
        column("memory_bytes", row.memory_bytes, "B");
        column("cpus", row.cpus);
        column("cpu_threads", row.cpu_threads, unit::threads);
        column("island", row.island);
        column("switches", row.switches);
        column("leg", row.leg);
        column("fault", row.fault);
    }
};

enum class ScoreSource : std::uint8_t { probe, profile, assumed, cache, learnt };
constexpr auto names_of(ScoreSource /*tag*/) {
    return std::to_array<std::string_view>({"probe", "profile", "assumed", "cache", "learnt"});
}

struct ScoreRow {
    static constexpr std::string_view table = "scores";
    SlotId slot{};
    std::string job_class;
    double score = 1;
    ScoreSource source{};
    Time time = unknown;
    SlotVerdict verdict{};

    static void columns(auto& row, auto column) {
        column("slot", row.slot);
        column("job_class", row.job_class);
        column("score", row.score, unit::ratio);
        column("source", row.source);
        column("time", row.time, unit::time);
        column("verdict", row.verdict);
    }
};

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
    std::string folder;  ///< Under logs/ and jobs/.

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

struct StepRow {
    static constexpr std::string_view table = "steps";
    RankId of;
    std::int64_t step = 0;
    Time time = unknown;
    Seconds seconds = unknown;
    Seconds compute_seconds = unknown;
    Seconds collective_seconds = unknown;

    static void columns(auto& row, auto column) {
        RankId::columns(row.of, column);
        column("step", row.step);
        column("time", row.time, unit::time);
        column("seconds", row.seconds, unit::seconds);
        column("compute_seconds", row.compute_seconds, unit::seconds);
        column("collective_seconds", row.collective_seconds, unit::seconds);
    }
};

struct MetricNameRow {
    static constexpr std::string_view table = "metric_names";
    std::int32_t metric = 0;
    std::string name;

    static void columns(auto& row, auto column) {
        column("metric", row.metric);
        column("name", row.name);
    }
};

struct MetricRow {
    static constexpr std::string_view table = "metrics";
    RankId of;
    std::int64_t step = no_number;
    std::int32_t metric = 0;
    double value = unknown;

    static void columns(auto& row, auto column) {
        RankId::columns(row.of, column);
        column("step", row.step);
        column("metric", row.metric);
        column("value", row.value);
    }
};

/// No meter overlaps another: `rest` is what a whole node drew beyond its other meters.
enum class MeterKind : std::uint8_t { gpu, cpu, dram, rest };
constexpr auto names_of(MeterKind /*tag*/) {
    return std::to_array<std::string_view>({"gpu", "cpu", "dram", "rest"});
}

struct MeterRow {
    static constexpr std::string_view table = "meters";
    MeterId meter{};
    std::string node;
    MeterKind kind{};
    std::string identity;
    std::string method;
    double cpu_threads = unknown;
    double idle_watts = unknown;
    LegId leg{};

    [[nodiscard]] MeterId key() const { return meter; }
    static void columns(auto& row, auto column) {
        column("meter", row.meter);
        column("node", row.node);
        column("kind", row.kind);
        column("identity", row.identity);
        column("method", row.method);
        column("cpu_threads", row.cpu_threads, unit::threads);
        column("idle_watts", row.idle_watts, "W");
        column("leg", row.leg);
    }
};

struct EnergyRow {
    static constexpr std::string_view table = "energy";
    MeterId meter{};
    Time start = unknown;
    Time end = unknown;
    Microjoules microjoules = no_number;
    ReadingSource source{};
    Seconds busy_seconds = unknown;

    static void columns(auto& row, auto column) {
        column("meter", row.meter);
        column("start", row.start, unit::time);
        column("end", row.end, unit::time);
        column("microjoules", row.microjoules, "uJ");
        column("source", row.source);
        column("busy_seconds", row.busy_seconds, unit::seconds);
    }
};

struct CpuUseRow {
    static constexpr std::string_view table = "cpu_use";
    SlotId slot{};
    Time start = unknown;
    Time end = unknown;
    Seconds cpu_seconds = 0;

    static void columns(auto& row, auto column) {
        column("slot", row.slot);
        column("start", row.start, unit::time);
        column("end", row.end, unit::time);
        column("cpu_seconds", row.cpu_seconds, unit::seconds);
    }
};

struct UtilisationRow {
    static constexpr std::string_view table = "utilisation";
    SlotId slot{};
    Time time = unknown;
    double busy = unknown;
    double memory = unknown;
    double compute = unknown;

    static void columns(auto& row, auto column) {
        column("slot", row.slot);
        column("time", row.time, unit::time);
        column("busy", row.busy, unit::ratio);
        column("memory", row.memory, unit::ratio);
        column("compute", row.compute, unit::ratio);
    }
};

struct LinkRow {
    static constexpr std::string_view table = "links";
    std::int32_t level = 0;
    double cost = unknown;

    static void columns(auto& row, auto column) {
        column("level", row.level);
        column("cost", row.cost, unit::ratio);
    }
};

/// A slot that the jobs of a pool may use.
struct PoolRow {
    static constexpr std::string_view table = "pools";
    PoolId pool{};
    SlotId slot{};

    static void columns(auto& row, auto column) {
        column("pool", row.pool);
        column("slot", row.slot);
    }
};

/// `job` waits for those from `first` to `last`, inclusive.
struct DependencyRow {
    static constexpr std::string_view table = "dependencies";
    JobId job{};
    JobId first{};
    JobId last{};
    LegId leg{};

    static void columns(auto& row, auto column) {
        column("job", row.job);
        column("first", row.first);
        column("last", row.last);
        column("leg", row.leg);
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

/// The journal names a table by its place in this list, so new ones go at the end.
using Row =
    std::variant<RunRow, SiteRow, SlotRow, ScoreRow, JobRow, ParameterRow, AttemptRow, PlacementRow,
                 StepRow, MetricNameRow, MetricRow, MeterRow, EnergyRow, CpuUseRow, UtilisationRow,
                 LinkRow, PoolRow, DependencyRow, SubmissionRow, StudyRow, TrialRow, CurveRow,
                 ImportanceRow, ServiceRow, ReplicaRow, TrafficRow, LatencyRow, MixRow>;

}  // namespace berth::record
