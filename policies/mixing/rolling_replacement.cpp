#include "policies/mixing/rolling_replacement.hpp"

#include <algorithm>

namespace berth {
namespace {

constexpr std::size_t serving_for_each_that_leaves = 4;

}  // namespace

bool ReplicaCounts::is_any_blocked() const {
    return std::ranges::any_of(blocked, [](std::size_t jobs) { return jobs > 0; });
}

std::vector<std::size_t> RollingReplacement::choose_leavers(ReplicaCounts counts,
                                                            std::span<const std::size_t> surplus) {
    const bool are_all_ready = counts.is_settled() && !counts.is_any_blocked();
    const bool is_round_under_way = counts.starting + counts.leaving > 0;
    if (counts.is_settled()) is_switching_ = false;

    const std::size_t most_in_a_round =
        std::max<std::size_t>(1, counts.serving / serving_for_each_that_leaves);
    std::vector<std::size_t> leavers;
    for (std::size_t i = 0; i < surplus.size(); ++i) {
        if (are_all_ready) {
            leavers.push_back(i);
        } else if (std::size_t& blocked = counts.blocked[surplus[i]];
                   !is_round_under_way && blocked > 0 && leavers.size() < most_in_a_round) {
            --blocked;
            leavers.push_back(i);
            is_switching_ = true;
        }
    }
    return leavers;
}

}  // namespace berth
