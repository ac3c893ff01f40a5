// The three orders under which PAL was evaluated (Jain et al., SC24, arXiv 2408.11919).
#include "policies/ordering/orders.hpp"

namespace berth {

/// First in, first out.
constexpr OrderRule fifo_order{
    .rank = [](const RankedJob& job) { return job.submitted(); },
    .is_strict = true,
    .is_predictable = true,
};

/// Least attained service.
constexpr OrderRule las_order{
    .rank = [](const RankedJob& job) { return job.attained(); },
    .preempts = true,
    .is_strict = true,
    .worsens_with_age = true,
};

/// Shortest remaining time first.
constexpr OrderRule srtf_order{
    .rank = [](const RankedJob& job) { return job.estimate().value_or(never) - job.attained(); },
    .preempts = true,
    .is_strict = true,
};

}  // namespace berth
