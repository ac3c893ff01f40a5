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
    std::string failure;   ///< Why it could not go on.
    std::string protocol;  ///< Empty in a record from before there was a choice.

    /// A batch's counts are over all legs. A service with no batch has no requests here.
    std::int64_t batch_requests = 0;
    std::int64_t batch_done = 0;
    std::int64_t batch_errors = 0;  ///< Of those that are done.
    Time batch_ends_at = unknown;   ///< An estimate.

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
        column("protocol", row.protocol);
        column("batch_requests", row.batch_requests);
        column("batch_done", row.batch_done);
        column("batch_errors", row.batch_errors);
        column("batch_ends_at", row.batch_ends_at, unit::time);
    }
};

/// A job that holds replicas, so that its cost is the service's.
struct ReplicaRow {
    static constexpr std::string_view table = "replicas";
    JobId job{};
    std::string variant;
    std::string device;  ///< Its kind of slot.

    static void columns(auto& row, auto column) {
        column("job", row.job);
        column("variant", row.variant);
        column("device", row.device);
    }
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
    std::int64_t abandoned = 0;  ///< Their clients left, and were not late for want of a token.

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
        column("abandoned", row.abandoned);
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

/// The tokens of the answers that one variant ended in a window, on one kind of slot.
struct TokenRow {
    static constexpr std::string_view table = "tokens";
    Time start = unknown;
    Time end = unknown;
    std::string variant;
    std::string device;
    std::int64_t answers = 0;
    std::int64_t estimated_answers = 0;  ///< Their replicas did not count their tokens.
    std::int64_t prompt_tokens = 0;
    std::int64_t cached_tokens = 0;  ///< Of the prompts', as far as the replicas say.
    std::int64_t completion_tokens = 0;

    void add(const TokenRow& other) {
        answers += other.answers;
        estimated_answers += other.estimated_answers;
        prompt_tokens += other.prompt_tokens;
        cached_tokens += other.cached_tokens;
        completion_tokens += other.completion_tokens;
    }

    static void columns(auto& row, auto column) {
        column("start", row.start, unit::time);
        column("end", row.end, unit::time);
        column("variant", row.variant);
        column("device", row.device);
        column("answers", row.answers);
        column("estimated_answers", row.estimated_answers);
        column("prompt_tokens", row.prompt_tokens);
        column("cached_tokens", row.cached_tokens);
        column("completion_tokens", row.completion_tokens);
    }
};

/// Of the streams that ended from `start` on, so many took about this long to their first token,
/// and so many between their tokens, on average.
struct TokenTimeRow {
    static constexpr std::string_view table = "token_times";
    Time start = unknown;
    std::string variant;
    std::string device;
    Seconds seconds = unknown;
    std::int64_t to_first = 0;
    std::int64_t between = 0;

    static void columns(auto& row, auto column) {
        column("start", row.start, unit::time);
        column("variant", row.variant);
        column("device", row.device);
        column("seconds", row.seconds, unit::seconds);
        column("to_first", row.to_first);
        column("between", row.between);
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
