// Load on a language model's server, and the times of its streams. As with tensors, a request's
// times run from when it was due.
#pragma once

#include <functional>
#include <optional>

#include "policies/serving/histogram.hpp"
#include "wire/http/http.hpp"

namespace berth::runtime {

struct LlmCall {
    Time time = 0;  ///< From the start.
    std::string route;
    std::string body;
};

struct ClosedLoop {
    std::size_t clients = 1;  ///< Each sends its next request when it has had an answer.
    Seconds duration = 0;
};

struct LlmLoadPlan {
    std::function<std::optional<LlmCall>()> next;  ///< Nothing after the last.
    std::optional<ClosedLoop> closed_loop;         ///< With this, the calls' times are not used.
    Seconds first_token_target = never;
};

struct Timings {
    LatencyHistogram histogram;
    Seconds sum = 0;

    void add(Seconds time) {
        histogram.add(time);
        sum += time;
    }
    [[nodiscard]] Seconds mean() const { return sum / static_cast<double>(histogram.count()); }
};

struct LlmLoadOutcome {
    std::int64_t sent = 0;
    std::int64_t on_time = 0;
    std::int64_t refused = 0;
    std::int64_t failed = 0;
    std::string first_failure;

    // Of the requests that were answered. An answer that is no stream has its first token at its
    // end.
    Timings to_first_token;
    Timings to_answer;
    std::int64_t prompt_tokens = 0;
    std::int64_t completion_tokens = 0;  ///< Where the server does not count them, the events.
    std::optional<std::int64_t> cached_tokens;

    Timings between_tokens;
    LatencyHistogram refusals;
    std::int64_t most_streams = 0;  ///< At once, each from its first token to its end.
    Seconds seconds = 0;
};

[[nodiscard]] LlmLoadOutcome generate_llm_load(const wire::Address& address,
                                               const LlmLoadPlan& plan);

}  // namespace berth::runtime
