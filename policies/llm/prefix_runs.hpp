// Cuts a batch, as it is submitted, into runs of requests that are best sent to one replica.
#pragma once

#include <deque>
#include <optional>

#include "policies/llm/llm_router.hpp"

namespace berth {

struct PrefixRun {
    std::deque<RequestId> requests;
    double uncached_tokens = 0;  ///< Of them all, if they are kept together.
    std::optional<ReplicaId> failed_on;
};

/// Which runs a replica is best at, beside the others.
enum class RunTaste : std::uint8_t { any, long_prompts, short_prompts };

class PrefixRuns {
public:
    void add(const LlmRequest& request);
    void put_back(PrefixRun run);
    void erase(RequestId id);

    /// The first run of that taste, or else the first of all, but none that failed on `shunned`.
    [[nodiscard]] std::optional<PrefixRun> take(RunTaste taste, std::optional<ReplicaId> shunned);

private:
    [[nodiscard]] bool binds(std::size_t shared_blocks);

    std::deque<PrefixRun> runs_;
    double long_prompt_ = 4000;  ///< The mark between the tastes, in uncached tokens a request.
    std::vector<BlockName> last_blocks_;
    std::optional<RequestId> last_;

    // A prefix that a long stretch of the batch shares is worth computing on every replica.
    std::size_t common_blocks_ = SIZE_MAX;
    std::size_t stretch_ = 0;
};

}  // namespace berth
