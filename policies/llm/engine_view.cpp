#include "policies/llm/engine_view.hpp"

#include <cmath>

namespace berth {

EngineView::EngineView(const std::optional<EngineSpeeds>& given)
    : given_(given), learner_(given.value_or(EngineSpeeds{})) {}

void EngineView::on_sent(const LlmRequest& request, const PrefixMatch& match, Time now) {
    const double uncached = uncached_tokens(request.prompt, match);
    if (open_.empty()) last_progress_ = unseen_prompts_end_ = now;
    open_[request.id] = {.time = now,
                         .tokens = request.prompt.tokens,
                         .uncached = uncached,
                         .match = match,
                         .awaits_first_token = request.is_streamed};
    learner_.on_sent(request.id, uncached, request.is_streamed, now);
    uncached_.add(uncached);
    streamed_share_.add(request.is_streamed ? 1 : 0);
    if (request.is_streamed) {
        if (silent_streams_++ == 0) silent_since_ = now;
        silent_tokens_ += uncached;
    } else {
        unseen_prompts_end_ =
            std::max(unseen_prompts_end_, now) + uncached * fit().each(Term::token_ahead);
    }
}

void EngineView::on_first_token(RequestId id, Time now) {
    Sent& sent = open_.at(id);
    if (!sent.awaits_first_token) return;
    const Seconds per_token = fit().each(Term::own_token);
    const Seconds taken = now - sent.time;
    // A hit shows in the time only if a miss would have been a good part of it.
    if (const auto excess = learner_.on_first_token(id, now);
        excess && per_token * sent.match.oldest > (taken - *excess) / 3) {
        sent.seemingly_cached = sent.match.likely - *excess / per_token;
    }
    const Seconds alone = fit().each(Term::call) + fit().each(Term::step) +
                          fit().each(Term::own_token) * sent.uncached;
    longest_wait_ = std::max(0.999 * longest_wait_, taken - alone);
    end_prompt(sent, now);
    last_progress_ = now;
}

void EngineView::on_end(RequestId id, const std::optional<TokenUsage>& usage, Time now) {
    Sent& sent = open_.at(id);
    if (sent.awaits_first_token) end_prompt(sent, now);
    std::optional<double> output;
    if (usage) {
        output = static_cast<double>(std::max<std::int64_t>(usage->completion, 0));
        output_.add(*output);
        ++answers_;
        last_progress_ = now;
        std::optional<double> cached = sent.seemingly_cached;
        if (const auto counted = static_cast<double>(usage->prompt); counted > 0) {
            true_tokens_.add(counted);
            estimated_tokens_.add(sent.tokens);
            if (usage->cached) cached = sent.tokens * static_cast<double>(*usage->cached) / counted;
        }
        if (cached) prefixes_.learn(sent.match, *cached);
    }
    learner_.on_end(id, output, now);
    open_.erase(id);
}

void EngineView::end_prompt(Sent& sent, Time now) {
    sent.awaits_first_token = false;
    silent_tokens_ = --silent_streams_ == 0 ? 0 : silent_tokens_ - sent.uncached;
    silent_since_ = now;
}

Seconds EngineView::shared_time() const {
    return fit().each(Term::call) + fit().each(Term::step) * output_.value() +
           fit().each(Term::own_token) * uncached_.value();
}

Seconds EngineView::added_time() const {
    const Term stall = output_.value() < 1 ? Term::token_ahead : Term::token_alongside;
    return fit().each(Term::sequence) * output_.value() + fit().each(stall) * uncached_.value();
}

Seconds EngineView::turnover(std::size_t active) const {
    return added_time() + shared_time() / static_cast<double>(std::max<std::size_t>(active, 1));
}

std::optional<std::size_t> EngineView::full_at() const {
    return learner_.slots();
}

Seconds EngineView::prompt_wait(Seconds per_token, Time now) const {
    if (open_.empty()) return 0;
    const Seconds streams =
        silent_streams_ == 0 ? 0 : std::abs(per_token * silent_tokens_ - (now - silent_since_));
    const Seconds overdue = now - last_progress_ - 2 * (shared_time() + added_time());
    return std::max(streams + std::max(0.0, unseen_prompts_end_ - now), overdue);
}

bool EngineView::has_enough_prompts() const {
    // An engine that runs out of prompts loses a step before the next arrive.
    constexpr double steps_of_cover = 40;
    constexpr Seconds least_cover = 0.25;
    const Seconds cover = std::max(least_cover, steps_of_cover * fit().each(Term::step));
    return silent_streams_ > 1 &&
           std::min(longest_wait_, fit().each(Term::token_ahead) * silent_tokens_) > cover;
}

std::optional<EngineSpeeds> EngineView::speeds() const {
    if (answers_ == 0) return given_;
    constexpr double hopeful_slots = 256;
    const auto slots = full_at();
    return EngineSpeeds{.step = fit().each(Term::step),
                        .per_sequence = fit().each(Term::sequence),
                        .per_prompt_token = fit().each(Term::own_token) *
                                            estimated_tokens_.value() / true_tokens_.value(),
                        .most_active = slots ? static_cast<double>(*slots) : hopeful_slots};
}

}  // namespace berth
