// Open-loop load, as in the Server scenario of MLPerf's LoadGen. No request waits for another's
// reply, and its latency runs from when it was due, so that a stall on either side is charged in
// full.
#pragma once

#include <functional>
#include <map>

#include "policies/serving/histogram.hpp"
#include "policies/serving/traffic.hpp"
#include "wire/http/http.hpp"
#include "wire/inference/signature.hpp"

namespace berth::runtime {

struct LoadTarget {
    wire::Address address;
    std::string model;    ///< Empty for the server's own model.
    std::string version;  ///< Empty for any version.
    wire::Metadata metadata;
    bool takes_binary = false;

    /// Waits until the model is ready, and fills in the other members. Throws InputError.
    void await(Seconds patience);
};

struct LoadPlan {
    /// The next request, with its time from the start; nothing after the last.
    std::function<std::optional<Arrival>()> next;
    wire::InferRequest sample;  ///< Each request takes its rows from this one, in rotation.
    bool is_binary = true;
    Seconds latency_target = never;
    Seconds timeout = 60;
    std::size_t most_connections = 1024;
};

struct LoadOutcome {
    std::int64_t sent = 0;
    std::int64_t on_time = 0;
    std::int64_t refused = 0;
    std::int64_t failed = 0;
    LatencyHistogram latencies;  ///< Of the requests that were answered.
    LatencyHistogram refusals;   ///< How long each refusal took.
    std::map<std::string, std::int64_t> by_version;
    std::string first_failure;
    Seconds seconds = 0;
};

[[nodiscard]] LoadOutcome generate_load(const LoadTarget& target, const LoadPlan& plan);

}  // namespace berth::runtime
