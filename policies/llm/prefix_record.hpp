// The prefixes that one replica likely still holds.
//
// The size of its cache is unknown. A block's age is the prompt tokens that the replica has
// computed since it last used the block, and the chance of a hit is learnt for each age.
#pragma once

#include <array>
#include <vector>

#include "policies/llm/request.hpp"

namespace berth {

/// In the prompt's own tokens.
struct PrefixMatch {
    double sent = 0;    ///< The longest prefix that has been sent to the replica.
    double likely = 0;  ///< As much of that as it is expected to hold.

    // The end of the prefix is its oldest part, and tells whether blocks of that age survive.
    double oldest = 0;
    std::size_t oldest_age = 0;
};

class PrefixRecord {
public:
    [[nodiscard]] PrefixMatch match(const Prompt& prompt) const;
    void add(const Prompt& prompt, const PrefixMatch& match);

    /// `cached` is how many of the prompt's tokens the replica turned out to hold.
    void learn(const PrefixMatch& match, double cached);

private:
    struct Entry {
        BlockName name = 0;
        double used_at = -1;  ///< By `computed_`. It is negative in an empty entry.
    };
    struct Outcomes {
        double hits = 1;
        double misses = 0;
    };

    /// A block may be anywhere in one set, and displaces the oldest there.
    using Set = std::array<Entry, 4>;
    static constexpr unsigned set_bits = 14;
    static constexpr std::size_t ages = 64;

    [[nodiscard]] static std::size_t set_of(BlockName name);
    [[nodiscard]] std::size_t age_of(const Entry& entry) const;

    std::vector<Set> sets_ = std::vector<Set>(1U << set_bits);
    std::array<Outcomes, ages> outcomes_{};
    double computed_ = 0;
};

}  // namespace berth
