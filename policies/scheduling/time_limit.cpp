#include "policies/scheduling/time_limit.hpp"

#include <algorithm>

namespace berth {
namespace {

/// For the last readings, the HDF5 file and the report; less in a short allocation.
constexpr Seconds time_to_finish = 15;
constexpr double most_share_to_finish = 0.1;

/// Of the time: the longest grace that is given whole, and what is given in place of a longer one.
constexpr double longest_grace_share = 0.8;
constexpr double reduced_grace_share = 0.2;

}  // namespace

void fit_into_time(Policy& policy, Time now, Time limit) {
    const Seconds left = std::max(0.0, limit - now);
    policy.ends_at = limit - std::min(time_to_finish, most_share_to_finish * left);
    policy.longest_grace = longest_grace_share * left;
    policy.reduced_grace = reduced_grace_share * left;
}

}  // namespace berth
