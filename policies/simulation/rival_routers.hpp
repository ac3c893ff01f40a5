// Other routers' rules, written from their descriptions, to compare berth's with. Each sends a
// request the moment that it arrives, and none knows a replica's speed.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "policies/llm/llm_router.hpp"
#include "policies/simulation/simulated_engine.hpp"

namespace berth {

enum class RivalRule : std::uint8_t {
    round_robin,
    fewest_open,
    cache_aware,  ///< The default of sglang-router and vllm-router.
    dynamo,       ///< NVIDIA Dynamo's, with its default weight of 1 on prompts.
    dynamo_4,     ///< The same with a weight of 4.
    equal_parts,  ///< Consecutive parts of a batch, as in a job array.
};
constexpr auto names_of(RivalRule /*tag*/) {
    return std::to_array<std::string_view>(
        {"round-robin", "fewest-open", "cache-aware", "dynamo", "dynamo-4", "equal-parts"});
}

/// For the replicas and requests of `simulate_llm`. Dynamo is told the size of each cache. A batch
/// keeps as many requests open as the pool has slots, except that equal parts are all sent at once.
/// The seed breaks ties.
[[nodiscard]] std::unique_ptr<LlmRouter> rival_router(RivalRule rule,
                                                      std::span<const EngineModel> pool,
                                                      std::span<const TracedRequest> trace,
                                                      std::uint64_t seed);

}  // namespace berth
