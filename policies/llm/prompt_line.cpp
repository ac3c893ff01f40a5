#include "policies/llm/prompt_line.hpp"

#include <cmath>

namespace berth {

void PromptLine::add(RequestId id, Time arrival, double uncached_tokens) {
    // In heavy traffic the boost of a size s is -log(s) / gamma, and a constant that changes no
    // order. A gamma that is too large is the safe error.
    constexpr double gamma_by_patience = 40;
    mean_tokens_.add(uncached_tokens);
    const Seconds boost =
        std::log(mean_tokens_.value() / uncached_tokens) * patience_ / gamma_by_patience;
    const Time turn = arrival - boost;
    places_[id] = {turn, uncached_tokens};
    by_turn_.emplace(turn, id);
    by_length_.emplace(uncached_tokens, id);
    tokens_ += uncached_tokens;
    plain_arrivals_.push_back(arrival);
}

void PromptLine::erase(RequestId id) {
    remove(id);
    plain_arrivals_.pop_back();
}

RequestId PromptLine::take(Time now) {
    const bool is_overdue = now - by_turn_.begin()->first >= patience_;
    const RequestId id = is_overdue ? oldest() : by_length_.begin()->second;
    remove(id);
    if (is_boosted_) add_plain_wait(now - plain_arrivals_.front());
    plain_arrivals_.pop_front();
    return id;
}

void PromptLine::remove(RequestId id) {
    const Place place = places_.extract(id).mapped();
    by_turn_.erase({place.turn, id});
    by_length_.erase({place.tokens, id});
    tokens_ = empty() ? 0 : tokens_ - place.tokens;
}

void PromptLine::add_plain_wait(Seconds wait) {
    constexpr std::size_t kept = 4096;
    constexpr std::size_t between_updates = 32;
    if (plain_waits_.size() < kept) plain_waits_.emplace_back();
    plain_waits_[taken_ % kept] = wait;
    if (++taken_ % between_updates != 0) return;
    std::vector<Seconds> waits = plain_waits_;
    const auto unlucky = waits.begin() + std::ssize(waits) * 9 / 10;
    std::ranges::nth_element(waits, unlucky);
    patience_ = *unlucky;
}

}  // namespace berth
