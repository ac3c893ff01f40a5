#include "policies/llm/prefix_record.hpp"

#include <algorithm>
#include <cmath>

namespace berth {

std::size_t PrefixRecord::set_of(BlockName name) {
    // Fibonacci hashing, as a trace's names are consecutive.
    return (name * 0x9e3779b97f4a7c15U) >> (64 - set_bits);
}

std::size_t PrefixRecord::age_of(const Entry& entry) const {
    constexpr double ages_per_doubling = 3;
    constexpr double youngest = 256;
    const double age = ages_per_doubling * std::log2(1 + (computed_ - entry.used_at) / youngest);
    return std::min(static_cast<std::size_t>(age), ages - 1);
}

PrefixMatch PrefixRecord::match(const Prompt& prompt) const {
    // A block vouches for those before it, so a few that have been displaced do not end the match.
    constexpr std::size_t longest_gap = 2;
    PrefixMatch match;
    for (std::size_t i = 0, end = 0; i < prompt.blocks.size() && i <= end + longest_gap; ++i) {
        const Set& set = sets_[set_of(prompt.blocks[i])];
        const auto* const entry = std::ranges::find(set, prompt.blocks[i], &Entry::name);
        if (entry == set.end() || entry->used_at < 0) continue;
        end = i + 1;
        const double gain =
            std::min(static_cast<double>(end) * prompt.tokens_per_block, prompt.tokens) -
            match.sent;
        const std::size_t age = age_of(*entry);
        const auto [hits, misses] = outcomes_[age];
        match.sent += gain;
        match.likely += gain * hits / (hits + misses);
        match.oldest = gain + (age == match.oldest_age ? match.oldest : 0);
        match.oldest_age = age;
    }
    return match;
}

void PrefixRecord::add(const Prompt& prompt, const PrefixMatch& match) {
    computed_ += prompt.tokens - match.likely;
    for (const BlockName name : prompt.blocks) {
        Set& set = sets_[set_of(name)];
        auto* entry = std::ranges::find(set, name, &Entry::name);
        if (entry == set.end()) entry = std::ranges::min_element(set, {}, &Entry::used_at);
        *entry = {name, computed_};
    }
}

void PrefixRecord::learn(const PrefixMatch& match, double cached) {
    constexpr double memory = 0.98;
    // A short stretch is lost in the error of the count.
    if (match.oldest <= match.sent / 4) return;
    // What survives to one age has survived the younger ones, and what is lost stays lost.
    const bool is_hit = cached > match.sent - match.oldest / 2;
    const std::size_t first = is_hit ? 0 : match.oldest_age;
    const std::size_t last = is_hit ? match.oldest_age : ages - 1;
    for (std::size_t age = first; age <= last; ++age) {
        auto& [hits, misses] = outcomes_[age];
        hits = memory * hits + (is_hit ? 1 : 0);
        misses = memory * misses + (is_hit ? 0 : 1);
    }
}

}  // namespace berth
