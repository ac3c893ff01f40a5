#include "policies/llm/prefix_record.hpp"

#include <algorithm>
#include <cmath>

namespace berth {

PrefixRecord::PrefixRecord() {
    update_survival();
}

std::size_t PrefixRecord::set_of(BlockName name) {
    // Fibonacci hashing, as a trace's names are consecutive.
    return (name * 0x9e3779b97f4a7c15U) >> (64 - set_bits);
}

std::size_t PrefixRecord::age_of(const Entry& entry) const {
    constexpr double youngest = 256;
    const double age = ages_per_doubling * std::log2(1 + (computed_ - entry.used_at) / youngest);
    return std::min(static_cast<std::size_t>(age), ages - 1);
}

PrefixMatch PrefixRecord::match(const Prompt& prompt) const {
    // A block vouches for those before it, so a few that have been displaced do not end the match.
    constexpr std::size_t longest_gap = 2;
    PrefixMatch match{.tokens = prompt.tokens};
    for (std::size_t i = 0, end = 0; i < prompt.blocks.size() && i <= end + longest_gap; ++i) {
        const Set& set = sets_[set_of(prompt.blocks[i])];
        const auto* const entry = std::ranges::find(set, prompt.blocks[i], &Entry::name);
        if (entry == set.end() || entry->used_at < 0) continue;
        end = i + 1;
        const double gain =
            std::min(static_cast<double>(end) * prompt.tokens_per_block, prompt.tokens) -
            match.sent;
        const std::size_t age = age_of(*entry);
        match.sent += gain;
        match.likely += gain * survival_[age];
        match.at_risk += gain * (1 - survival_[std::min(ages - 1, age + ages_per_doubling)]);
        match.oldest = gain + (age == match.oldest_age ? match.oldest : 0);
        match.oldest_age = age;
    }
    return match;
}

PrefixMatch PrefixRecord::add(const Prompt& prompt) {
    constexpr double memory = 0.97;
    const PrefixMatch before = match(prompt);
    computed_ += before.uncached();
    new_tokens_ = memory * new_tokens_ + prompt.tokens - before.sent;
    tokens_at_risk_ = memory * tokens_at_risk_ + before.at_risk;
    for (const BlockName name : prompt.blocks) {
        Set& set = sets_[set_of(name)];
        auto* entry = std::ranges::find(set, name, &Entry::name);
        if (entry == set.end()) entry = std::ranges::min_element(set, {}, &Entry::used_at);
        *entry = {name, computed_};
    }
    return before;
}

void PrefixRecord::learn(const PrefixMatch& match, double cached) {
    constexpr double memory = 0.99;
    // A short stretch is lost in the error of the count.
    if (match.oldest <= match.sent / 4) return;
    const bool is_hit = match.is_hit(cached);
    for (std::size_t dropped = 0; dropped <= ages; ++dropped) {
        const bool would_hit = match.oldest_age < dropped;
        contradictions_[dropped] =
            memory * contradictions_[dropped] + (would_hit == is_hit ? 0 : 1);
    }
    update_survival();
}

// Bayes' rule, with one outcome in eight misread. The prior favours a large cache, as a belief in
// a small one is seldom put to the test.
void PrefixRecord::update_survival() {
    const double fewest = std::ranges::min(contradictions_);
    const auto weight_of = [&](std::size_t dropped) {
        return std::exp(2 * (fewest - contradictions_[dropped]));
    };
    double mass = 2 * ages * weight_of(ages);
    for (std::size_t age = ages; age-- > 0;) {
        survival_[age] = mass;
        mass += weight_of(age);
    }
    for (double& chance : survival_) chance /= mass;
}

double PrefixRecord::eviction_factor() const {
    constexpr double longest_chain = 10;
    // A replica that keeps not even a few thousand tokens has nothing to evict.
    const double has_cache = survival_[4 * ages_per_doubling];
    return std::min(longest_chain, 1 + has_cache * tokens_at_risk_ / (new_tokens_ + 1));
}

}  // namespace berth
