#include "policies/llm/engine_view.hpp"

#include <cmath>

namespace berth {

EngineView::EngineView(const std::optional<EngineSpeeds>& given)
    : given_(given), learner_(given.value_or(EngineSpeeds{})) {}

void EngineView::on_sent(const LlmRequest& request, const PrefixMatch& match, Time now) {
    advance_to(now);
    if (open_.empty()) last_progress_ = unseen_prompts_end_ = now;
    open_[request.id] = {.time = now, .match = match, .awaits_first_token = request.is_streamed};
    learner_.on_sent(request.id, match.uncached(), request.is_streamed, now);
    uncached_.add(match.uncached());
    streamed_share_.add(request.is_streamed ? 1 : 0);
    if (request.is_streamed) {
        if (silent_streams_++ == 0) silent_since_ = now;
        silent_tokens_ += match.uncached();
    } else {
        unseen_prompts_end_ =
            std::max(unseen_prompts_end_, now) + match.uncached() * imposed_per_token();
    }
}

void EngineView::on_first_token(RequestId id, Time now) {
    Sent& sent = open_.at(id);
    if (!sent.awaits_first_token) return;
    if (advance_to(now)) when_full_.uncached_tokens += sent.match.uncached();
    infer_cached(id, sent, now);
    learner_.on_first_token(id, now);
    const Seconds alone = fit().each(Term::call) + fit().each(Term::step) +
                          fit().each(Term::own_token) * sent.match.uncached();
    longest_wait_ = std::max(0.999 * longest_wait_, now - sent.time - alone);
    end_silence(sent, now);
    sent.has_first_token = true;
    last_progress_ = now;
}

void EngineView::on_end(RequestId id, const std::optional<TokenUsage>& usage, Time now) {
    Sent& sent = open_.at(id);
    const bool is_kept_full = advance_to(now);
    if (sent.awaits_first_token) end_silence(sent, now);
    if (usage) {
        learn_from(id, sent, *usage);
        last_progress_ = now;
        if (is_kept_full) {
            if (!sent.has_first_token) when_full_.uncached_tokens += sent.match.uncached();
            when_full_.add_answer(usage->output_tokens());
        }
    }
    learner_.on_end(id, usage ? std::optional(usage->output_tokens()) : std::nullopt, now);
    open_.erase(id);
}

bool EngineView::advance_to(Time now) {
    // An engine that has just stopped being full still has work for a moment.
    if (open_.size() > slots().value_or(SIZE_MAX) || has_enough_prompts()) {
        full_until_ = now + 2 * (imposed_time() + fit().each(Term::step));
    }
    when_full_.time += std::max(0.0, std::min(now, full_until_) - last_event_);
    last_event_ = now;
    return now <= full_until_;
}

void EngineView::Throughput::add_answer(double output) {
    constexpr double memory = 0.997;
    *this = {memory * time, memory * answers + 1, memory * uncached_tokens,
             memory * output_tokens + output};
}

void EngineView::infer_cached(RequestId id, Sent& sent, Time now) {
    const PrefixMatch& match = sent.match;
    const Seconds per_token = fit().each(Term::own_token);
    const auto lateness = learner_.lateness(id, now);
    // A miss shows in the time only if it would be a good part of it.
    if (!lateness || per_token * match.oldest <= std::max(0.0, now - sent.time - *lateness) / 2) {
        return;
    }
    sent.cached =
        match.sent - (match.is_hit(match.likely - *lateness / per_token) ? 0 : match.oldest);
    learner_.correct(id, match.tokens - *sent.cached);
}

void EngineView::end_silence(Sent& sent, Time now) {
    sent.awaits_first_token = false;
    silent_tokens_ = --silent_streams_ == 0 ? 0 : silent_tokens_ - sent.match.uncached();
    silent_since_ = now;
}

void EngineView::learn_from(RequestId id, Sent& sent, const TokenUsage& usage) {
    ++answers_;
    most_open_at_answer_ = std::max(most_open_at_answer_, open_.size());
    output_.add(usage.output_tokens());
    if (const auto counted = static_cast<double>(usage.prompt); counted > 0) {
        counted_tokens_.add(counted);
        estimated_tokens_.add(sent.match.tokens);
        if (usage.cached) {
            const double share = std::clamp(static_cast<double>(*usage.cached) / counted, 0.0, 1.0);
            sent.cached = share * sent.match.tokens;
            learner_.correct(id, sent.match.tokens - *sent.cached);
        }
    }
    if (sent.cached) prefixes_.learn(sent.match, *sent.cached);
}

Seconds EngineView::own_time() const {
    return fit().each(Term::call) + fit().each(Term::step) * output_.value() +
           fit().each(Term::own_token) * uncached_.value();
}

Seconds EngineView::imposed_time() const {
    return fit().each(Term::sequence) * output_.value() + imposed_per_token() * uncached_.value();
}

Seconds EngineView::imposed_per_token() const {
    return fit().each(output_.value() <= 1 ? Term::token_ahead : Term::token_alongside);
}

Seconds EngineView::turnover(std::size_t active) const {
    const auto count = static_cast<double>(std::max<std::size_t>(active, 1));
    return (own_time() + (count - 1) * imposed_time()) / count;
}

std::optional<std::size_t> EngineView::slots() const {
    if (learner_.slots() || is_mostly_streamed()) return learner_.slots();
    // Without first tokens, a queue can look like steps that slow down in proportion. Past this
    // many requests, the engine could get at most a fortieth more done.
    const double knee = 1 + 40 * own_time() / imposed_time();
    if (knee < static_cast<double>(most_open_at_answer_)) return static_cast<std::size_t>(knee);
    return std::nullopt;
}

std::size_t EngineView::spares(std::size_t slots) const {
    constexpr Seconds round_trip = 0.02;
    constexpr Seconds least_turnover = 1e-5;
    return 1 + slots / 32 +
           static_cast<std::size_t>(round_trip / std::max(turnover(slots), least_turnover));
}

bool EngineView::is_full() const {
    if (has_enough_prompts()) return true;
    const auto limit = slots();
    if (!limit) return false;
    // Without first tokens, it takes many spares to show that a limit is wrong.
    const std::size_t extra = spares(*limit) + (is_mostly_streamed() ? 0 : *limit);
    // Streams that flow have slots, whatever is believed. A few may only seem to overlap.
    const std::size_t flowing = learner_.flowing_streams();
    return flowing <= *limit + extra && open_.size() >= std::max(*limit, flowing) + extra;
}

bool EngineView::has_enough_prompts() const {
    // An engine that runs short of prompts spends more steps on them.
    constexpr double steps_of_cover = 100;
    constexpr Seconds least_cover = 0.25;
    const Seconds cover = std::max(least_cover, steps_of_cover * fit().each(Term::step));
    return silent_streams_ > 1 &&
           std::min(longest_wait_, fit().each(Term::token_ahead) * silent_tokens_) > cover;
}

Seconds EngineView::prompt_wait(Seconds per_token, Time now) const {
    if (open_.empty()) return 0;
    // What is late is taken to need as long again.
    const Seconds streams =
        silent_streams_ == 0 ? 0 : std::abs(per_token * silent_tokens_ - (now - silent_since_));
    const Seconds overdue = now - last_progress_ - 2 * (own_time() + imposed_time());
    return std::max(streams + std::max(0.0, unseen_prompts_end_ - now), overdue);
}

std::optional<EngineSpeeds> EngineView::speeds() const {
    if (answers_ == 0) return given_;
    constexpr std::size_t hoped_slots = 256;
    const auto active =
        static_cast<double>(slots().value_or(std::max(hoped_slots, most_open_at_answer_)));
    const Seconds own_token = fit().each(Term::own_token);
    const Seconds serial_token = std::max(imposed_per_token(), fit().each(Term::token_ahead));
    EngineSpeeds speeds{.step = fit().each(Term::step),
                        .per_sequence = fit().each(Term::sequence),
                        .per_prompt_token = std::min(own_token, serial_token + own_token / active),
                        .most_active = active};

    // What a full engine gets done is measured, so only the proportions rest on the fit.
    constexpr double fewest_answers = 8;
    const Seconds work = speeds.work(when_full_.uncached_tokens, when_full_.output_tokens);
    const double scale =
        when_full_.answers > fewest_answers && work > 0 ? when_full_.time / work : 1;
    speeds.step *= scale;
    speeds.per_sequence *= scale;
    speeds.per_prompt_token *= scale * estimated_tokens_.value() / counted_tokens_.value();
    return speeds;
}

}  // namespace berth
