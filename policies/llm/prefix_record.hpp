// The prefixes that one replica likely still holds.
//
// A block's age is the prompt tokens that the replica has computed since it last used the block. A
// cache that drops the least recently used holds all blocks up to some age, which is learnt.
#pragma once

#include <array>
#include <vector>

#include "policies/llm/request.hpp"

namespace berth {

/// In the prompt's own tokens.
struct PrefixMatch {
    double tokens = 0;   ///< The whole prompt.
    double sent = 0;     ///< The longest prefix that has been sent to the replica.
    double likely = 0;   ///< As much of that as it is expected to hold.
    double at_risk = 0;  ///< As much as a cache of half the size would have lost.

    // The end of the prefix is its oldest part, and tells whether blocks of that age survive.
    double oldest = 0;
    std::size_t oldest_age = 0;

    [[nodiscard]] double uncached() const { return std::max(tokens - likely, 1.0); }
    [[nodiscard]] bool is_hit(double cached) const { return cached > sent - oldest / 2; }
};

class PrefixRecord {
public:
    PrefixRecord();

    [[nodiscard]] PrefixMatch match(const Prompt& prompt) const;

    /// Returns the match from before.
    PrefixMatch add(const Prompt& prompt);

    /// `cached` is how many of the prompt's tokens the replica turned out to hold.
    void learn(const PrefixMatch& match, double cached);

    /// A token that is computed evicts another, which may be wanted and computed again, and so on.
    /// This is the length of that chain: 1 while the cache is ample.
    [[nodiscard]] double eviction_factor() const;

private:
    struct Entry {
        BlockName name = 0;
        double used_at = -1;  ///< By `computed_`. It is negative in an empty entry.
    };

    /// A block may be anywhere in one set, and displaces the oldest there.
    using Set = std::array<Entry, 4>;
    static constexpr unsigned set_bits = 14;

    /// Ages are counted on a logarithmic scale.
    static constexpr std::size_t ages_per_doubling = 3;
    static constexpr std::size_t ages = 56;

    [[nodiscard]] static std::size_t set_of(BlockName name);
    [[nodiscard]] std::size_t age_of(const Entry& entry) const;
    void update_survival();

    std::vector<Set> sets_ = std::vector<Set>(1U << set_bits);
    double computed_ = 0;

    /// For each age, the recent outcomes that would be wrong if it were the first to be dropped.
    std::array<double, ages + 1> contradictions_{};
    std::array<double, ages> survival_{};

    // Of the recent prompts.
    double new_tokens_ = 0;
    double tokens_at_risk_ = 0;
};

}  // namespace berth
