// The tables of measurements, which grow for as long as a run lasts, and those that name them.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>

#include "policies/accounting/energy.hpp"
#include "record/rows/job_rows.hpp"

namespace berth::record {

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

/// Where a rank's values of a metric were read. Of two sources of one name, the earlier here wins.
enum class MetricSource : std::uint8_t {
    report,
    pattern,
    tensorboard,
    csv,
    jsonl,
    log,
    output,
    json,
    bar
};
constexpr auto names_of(MetricSource /*tag*/) {
    return std::to_array<std::string_view>(
        {"report", "pattern", "tensorboard", "csv", "jsonl", "log", "output", "json", "bar"});
}

/// A name has a number for each source that gives it. A rank's better source may speak after a
/// worse one, which is then no longer read: of a rank's rows of one name, only those that have the
/// number of the last one count.
struct MetricNameRow {
    static constexpr std::string_view table = "metric_names";
    std::int32_t metric = 0;
    std::string name;
    MetricSource source{};

    static void columns(auto& row, auto column) {
        column("metric", row.metric);
        column("name", row.name);
        column("source", row.source);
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
    std::int32_t job = no_number;  ///< Which of the slot's tenants used it, if that is known.

    static void columns(auto& row, auto column) {
        column("slot", row.slot);
        column("start", row.start, unit::time);
        column("end", row.end, unit::time);
        column("cpu_seconds", row.cpu_seconds, unit::seconds);
        column("job", row.job);
    }
};

struct UtilisationRow {
    static constexpr std::string_view table = "utilisation";
    SlotId slot{};
    Time time = unknown;
    double busy = unknown;
    double memory = unknown;
    double compute = unknown;
    double memory_bytes = unknown;  ///< In use on the GPU, by all its tenants.

    static void columns(auto& row, auto column) {
        column("slot", row.slot);
        column("time", row.time, unit::time);
        column("busy", row.busy, unit::ratio);
        column("memory", row.memory, unit::ratio);
        column("compute", row.compute, unit::ratio);
        column("memory_bytes", row.memory_bytes, "B");
    }
};

}  // namespace berth::record
