// Drives an LlmRouter over simulated engines, in virtual time. The router is told no speeds, no
// limits and no counts of cached tokens. An engine starts its next step before the router hears of
// the last, and the network takes no other time.
#pragma once

#include <span>

#include "policies/llm/llm_router.hpp"
#include "policies/simulation/simulated_engine.hpp"

namespace berth {

enum class Feeding : std::uint8_t {
    streamed,  ///< At the trace's times, and the router sees first tokens.
    whole,     ///< At the trace's times, and the router sees only answers.
    batch,     ///< All present at once, and submitted in the given order as the router has room.
};

struct LlmOutcome {
    // For each request, from its arrival or from the start of the batch.
    std::vector<Seconds> to_first_token;
    std::vector<Seconds> to_answer;

    std::vector<std::size_t> answers;  ///< One count for each replica.
    double prompt_tokens = 0;
    double cached_tokens = 0;
    Seconds makespan = 0;
};

/// A replica's id is its index in the pool, and a request's its index in the trace. Requires a
/// replica, a request, and arrivals in order unless it is a batch.
[[nodiscard]] LlmOutcome simulate_llm(LlmRouter& router, std::span<const EngineModel> pool,
                                      std::span<const TracedRequest> trace, Feeding feeding);

[[nodiscard]] std::vector<TracedRequest> in_batch_order(std::span<const TracedRequest> trace);

/// The share of the pool's time that the trace asks for, with full engines and no cache.
/// Requires arrivals that span some time.
[[nodiscard]] double load_of(std::span<const TracedRequest> trace,
                             std::span<const EngineModel> pool);

}  // namespace berth
