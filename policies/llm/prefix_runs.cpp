#include "policies/llm/prefix_runs.hpp"

#include <algorithm>
#include <cmath>

namespace berth {

void PrefixRuns::add(const LlmRequest& request) {
    const Prompt& prompt = request.prompt;
    if (request.failed_on) {
        put_back({{request.id}, prompt.tokens, request.failed_on});
        return;
    }
    const auto shared = static_cast<std::size_t>(
        std::ranges::mismatch(prompt.blocks, last_blocks_).in1 - prompt.blocks.begin());
    if (!last_ || !binds(shared) || runs_.empty() || runs_.back().requests.back() != last_) {
        runs_.emplace_back();
    }
    runs_.back().requests.push_back(request.id);
    runs_.back().uncached_tokens +=
        std::max(0.0, prompt.tokens - static_cast<double>(shared) * prompt.tokens_per_block);
    last_ = request.id;
    last_blocks_ = prompt.blocks;
}

bool PrefixRuns::binds(std::size_t shared_blocks) {
    constexpr std::size_t longest_stretch = 256;
    if (shared_blocks > common_blocks_ && ++stretch_ < longest_stretch) return true;
    common_blocks_ = shared_blocks;
    stretch_ = 0;
    return false;
}

void PrefixRuns::put_back(PrefixRun run) {
    runs_.push_front(std::move(run));
}

void PrefixRuns::erase(RequestId id) {
    for (PrefixRun& run : runs_) std::erase(run.requests, id);
    std::erase_if(runs_, [](const PrefixRun& run) { return run.requests.empty(); });
}

std::optional<PrefixRun> PrefixRuns::take(RunTaste taste, std::optional<ReplicaId> shunned) {
    const auto is_allowed = [&](const PrefixRun& run) {
        return !shunned || run.failed_on != shunned;
    };
    const auto is_liked = [&](const PrefixRun& run) {
        const bool is_long =
            run.uncached_tokens > long_prompt_ * static_cast<double>(run.requests.size());
        return is_allowed(run) && is_long == (taste == RunTaste::long_prompts);
    };
    auto chosen = std::ranges::find_if(runs_, is_allowed);
    if (chosen == runs_.end()) return std::nullopt;
    if (taste != RunTaste::any) {
        // The last run may still be growing.
        const auto last = runs_.end() - 1;
        const auto liked = std::find_if(chosen, last, is_liked);
        // Runs that are passed over pile up at the front, which moves the mark.
        constexpr std::ptrdiff_t tolerated_pile = 32;
        if (liked - chosen > tolerated_pile) {
            long_prompt_ =
                std::max(1.0, long_prompt_ * (taste == RunTaste::long_prompts ? 0.99 : 1.01));
        }
        if (liked != last) chosen = liked;
    }
    PrefixRun taken = std::move(*chosen);
    runs_.erase(chosen);
    return taken;
}

}  // namespace berth
