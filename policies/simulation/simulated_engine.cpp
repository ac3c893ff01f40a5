#include "policies/simulation/simulated_engine.hpp"

#include <cmath>

namespace berth {

void SimulatedEngine::add(RequestId id, const TracedRequest& request) {
    prompts_.push_back({.id = id, .request = &request});
}

void SimulatedEngine::cancel(RequestId id) {
    std::erase_if(prompts_, [&](const Sequence& sequence) { return sequence.id == id; });
    std::erase_if(decoding_, [&](const auto& entry) { return entry.second.id == id; });
}

void SimulatedEngine::start_step(Time now) {
    if (step_end_ < never || (prompts_.empty() && decoding_.empty())) return;
    const EngineSpeeds& speeds = model_.speeds;
    const auto decoding = static_cast<double>(decoding_.size());
    double active = decoding;
    double computed = 0;
    for (Sequence& sequence : prompts_) {
        if (++active > speeds.most_active || computed >= model_.prompt_tokens_per_step) break;
        if (const Prompt& prompt = sequence.request->prompt; !sequence.cached) {
            const double held = static_cast<double>(cache_.held(prompt)) * prompt.tokens_per_block;
            sequence.cached = std::min(held, prompt.tokens - 1);
            sequence.tokens_left = prompt.tokens - *sequence.cached;
        }
        const double chunk =
            std::min(sequence.tokens_left, model_.prompt_tokens_per_step - computed);
        sequence.tokens_left -= chunk;
        computed += chunk;
    }
    step_end_ =
        now + speeds.step + speeds.per_sequence * decoding + speeds.per_prompt_token * computed;
}

SimulatedEngine::Output SimulatedEngine::end_step() {
    Output output;
    step_end_ = never;
    ++steps_;
    while (!prompts_.empty() && prompts_.front().cached && prompts_.front().tokens_left <= 0) {
        const Sequence& sequence = prompts_.front();
        cache_.add(sequence.request->prompt);
        output.first_tokens.push_back(sequence.id);
        decoding_.emplace(steps_ + sequence.request->output_tokens - 1, sequence);
        prompts_.pop_front();
    }
    while (!decoding_.empty() && decoding_.begin()->first <= steps_) {
        const Sequence& sequence = decoding_.begin()->second;
        output.answers.push_back({sequence.id,
                                  {.prompt = std::llround(sequence.request->prompt.tokens),
                                   .completion = sequence.request->output_tokens,
                                   .cached = std::llround(sequence.cached.value_or(0))}});
        decoding_.erase(decoding_.begin());
    }
    return output;
}

}  // namespace berth
