// A language model's engine, with continuous batching, chunked prompts and a prefix cache.
#pragma once

#include <deque>
#include <map>

#include "policies/llm/engine_speeds.hpp"
#include "policies/serving/queue.hpp"
#include "policies/simulation/block_cache.hpp"

namespace berth {

struct EngineModel {
    EngineSpeeds speeds;
    double cache_tokens = 1'280'000;
    double prompt_tokens_per_step = 8192;

    [[nodiscard]] std::size_t cache_blocks(double tokens_per_block) const {
        return static_cast<std::size_t>(cache_tokens / tokens_per_block);
    }
};

// Llama 2 70B on eight GPUs of a kind, fitted to the measurements of Splitwise (Patel et al.,
// 2024).
inline constexpr EngineSpeeds h100_speeds{29.7e-3, 0.31e-3, 0.10e-3};
inline constexpr EngineSpeeds a100_speeds{43.5e-3, 0.41e-3, 0.18e-3};

struct TracedRequest {
    Time arrival = 0;
    Prompt prompt;
    std::int64_t output_tokens = 1;
};

class SimulatedEngine {
public:
    struct Answer {
        RequestId id{};
        TokenUsage usage;
    };
    struct Output {
        std::vector<RequestId> first_tokens;
        std::vector<Answer> answers;
    };

    SimulatedEngine(const EngineModel& model, double tokens_per_block)
        : model_(model), cache_(model.cache_blocks(tokens_per_block)) {}

    /// The request must outlive its answer.
    void add(RequestId id, const TracedRequest& request);
    void cancel(RequestId id);

    /// Starts a step, unless one is under way or there is nothing to do.
    void start_step(Time now);
    [[nodiscard]] Time step_end() const { return step_end_; }
    [[nodiscard]] Output end_step();

private:
    struct Sequence {
        RequestId id{};
        const TracedRequest* request = nullptr;
        std::optional<double> cached;  ///< Once its prompt has started.
        double tokens_left = 0;
    };

    EngineModel model_;
    BlockCache cache_;
    std::deque<Sequence> prompts_;                    ///< The oldest first.
    std::multimap<std::int64_t, Sequence> decoding_;  ///< By the step that ends each.
    std::int64_t steps_ = 0;
    Time step_end_ = never;
};

}  // namespace berth
