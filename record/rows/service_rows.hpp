// The tables that `berth serve` adds to the record. Requests are counted in
// windows of a few seconds, as a row for each would outweigh the run.
#pragma once

#include <string>

#include "policies/core/ids.hpp"
#include "policies/core/time.hpp"
#include "record/rows/units.hpp"

namespace berth::record {

struct ServiceRow {
    static constexpr std::string_view table = "service";
    LegId leg{};
    std::string name;
    std::string address;
    Seconds latency_target = unknown;
    double on_time_target = unknown;
    std::string dispatch;
    std::string order;
    std::string failure;  ///< Why it could not go on.

    [[nodiscard]] LegId key() const { return leg; }
    static void columns(auto& row, auto column) {
        column("leg", row.leg);
        column("name", row.name);
        column("address", row.address);
        column("latency_target", row.latency_target, unit::seconds);
        column("on_time_target", row.on_time_target, unit::ratio);
        column("dispatch", row.dispatch);
        column("order", row.order);
        column("failure", row.failure);
    }
};

/// A job that holds replicas, so that its cost is the service's.
struct ReplicaRow {
    static constexpr std::string_view table = "replicas";
    JobId job{};

    static void columns(auto& row, auto column) { column("job", row.job); }
};

/// What became of the requests that ended in a window. Those that no variant took have no
/// `variant`.
struct TrafficRow {
    static constexpr std::string_view table = "traffic";
    Time start = unknown;
    Time end = unknown;
    std::string variant;
    double accuracy = unknown;
    std::int64_t answered = 0;
    std::int64_t on_time = 0;
    std::int64_t items = 0;
    std::int64_t refused = 0;
    std::int64_t failed = 0;
    std::int64_t invalid = 0;

    static void columns(auto& row, auto column) {
        column("start", row.start, unit::time);
        column("end", row.end, unit::time);
        column("variant", row.variant);
        column("accuracy", row.accuracy);
        column("answered", row.answered);
        column("on_time", row.on_time);
        column("items", row.items);
        column("refused", row.refused);
        column("failed", row.failed);
        column("invalid", row.invalid);
    }
};

/// So many of a window's answers took about this long.
struct LatencyRow {
    static constexpr std::string_view table = "latencies";
    Time start = unknown;
    Seconds seconds = unknown;
    std::int64_t requests = 0;

    static void columns(auto& row, auto column) {
        column("start", row.start, unit::time);
        column("seconds", row.seconds, unit::seconds);
        column("requests", row.requests);
    }
};

/// One variant's part in a plan that the service took up.
struct MixRow {
    static constexpr std::string_view table = "mixes";
    Time time = unknown;
    std::string variant;
    std::int32_t replicas = 0;
    double share = 0;
    std::int32_t slots = 0;  ///< This column and the next two describe the whole plan.
    double load = unknown;
    double intensity = unknown;

    static void columns(auto& row, auto column) {
        column("time", row.time, unit::time);
        column("variant", row.variant);
        column("replicas", row.replicas);
        column("share", row.share, unit::ratio);
        column("slots", row.slots);
        column("load", row.load, "requests/s");
        column("intensity", row.intensity, "g/kWh");
    }
};

}  // namespace berth::record
