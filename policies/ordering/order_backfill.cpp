// EASY backfilling: the oldest job goes first, and others may pass it if they will not delay it.
#include "policies/ordering/orders.hpp"

namespace berth {

constexpr OrderRule backfill_order{
    .rank = [](const RankedJob& job) { return job.submitted(); },
    .preempts = true,
    .always_reserves = true,
};

}  // namespace berth
