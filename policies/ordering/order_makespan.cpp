// For the shortest allocation: the longest chain goes first, as adjusted by the plan of the batch.
#include "policies/ordering/orders.hpp"

namespace berth {

constexpr OrderRule makespan_order{
    .rank = [](const RankedJob& job) { return -job.chain() * job.urgency(); },
    .plans_the_batch = true,
};

}  // namespace berth
