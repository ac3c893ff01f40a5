// The tables that describe a run's legs: when each ran, on which slots, and within what budget.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>

#include "policies/accounting/budget.hpp"
#include "policies/core/ids.hpp"
#include "policies/core/named.hpp"
#include "policies/scheduling/events.hpp"
#include "record/rows/units.hpp"

namespace berth::record {

enum class LegState : std::uint8_t { running, finished, interrupted };
constexpr auto names_of(LegState /*tag*/) {
    return std::to_array<std::string_view>({"running", "finished", "interrupted"});
}

/// Why a leg stopped, or is stopping, with work left to do.
enum class StopReason : std::uint8_t {
    none,
    signal,
    drain,
    time_limit,
    budget,
    slots_lost,
    unwritable,  ///< The run's folder could not be written.
    killed,
};
constexpr auto names_of(StopReason /*tag*/) {
    return std::to_array<std::string_view>(
        {"none", "signal", "drain", "time_limit", "budget", "slots_lost", "unwritable", "killed"});
}

/// The command that made a run, and that alone can resume it.
enum class RunKind : std::uint8_t { run, tune, serve };
constexpr auto names_of(RunKind /*tag*/) {
    return std::to_array<std::string_view>({"run", "tune", "serve"});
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
    std::string note;  ///< The stop reason in words, for people.
    StopReason stop_reason{};
    RunKind command{};
    std::int32_t old_format = 0;  ///< 1 if the leg was first stored in format 1 or 2.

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
        column("stop_reason", row.stop_reason);
        column("command", row.command);
        column("old_format", row.old_format);
    }
};

/// Whether a leg had a setting from an option or from its file.
enum class Origin : std::uint8_t { file, option };
constexpr auto names_of(Origin /*tag*/) {
    return std::to_array<std::string_view>({"file", "option"});
}

/// One limit of a leg's budget. The amounts are in the currency, and count over all legs so far.
struct BudgetRow {
    static constexpr std::string_view table = "budgets";
    LegId leg{};
    Currency currency{};
    double limit = unknown;  ///< Infinite once the user has lifted it.
    Origin origin{};
    double file_limit = unknown;  ///< What the job file said, whether or not an option won over it.
    double spent = unknown;
    Seconds estimated_seconds = 0;  ///< The time without readings, whose energy `spent` estimates.

    [[nodiscard]] auto key() const { return std::tuple(leg, currency); }
    static void columns(auto& row, auto column) {
        column("leg", row.leg);
        column("currency", row.currency);
        column("limit", row.limit);
        column("origin", row.origin);
        column("file_limit", row.file_limit);
        column("spent", row.spent);
        column("estimated_seconds", row.estimated_seconds, unit::seconds);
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
    std::string fault;                ///< Why it was taken out of service.
    double node_ram_bytes = unknown;  ///< The host memory that the run could use on its node.
    std::int32_t exclusive = 0;       ///< 1 for a GPU that only one process at a time can open.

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
        column("node_ram_bytes", row.node_ram_bytes, "B");
        column("exclusive", row.exclusive);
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

/// What a leg has learnt of one sweep's speed on one kind of device.
struct SpeedRow {
    static constexpr std::string_view table = "speeds";
    std::string sweep;  ///< Or the name of a job that is in none.
    SlotId slot{};      ///< The first slot of that kind.
    double score = 1;   ///< The kind's `mixed` score when the leg began.
    double slowdown = 1;
    double factor = 1;  ///< The slowdown over the one that the scores of the job's class give.

    [[nodiscard]] auto key() const { return std::tuple(slot, sweep); }
    static void columns(auto& row, auto column) {
        column("sweep", row.sweep);
        column("slot", row.slot);
        column("score", row.score, unit::ratio);
        column("slowdown", row.slowdown, unit::ratio);
        column("factor", row.factor, unit::ratio);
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

}  // namespace berth::record
