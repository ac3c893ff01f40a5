// For the least mean wait: the smallest job goes first, by its estimate or by the learnt sizes.
#include <cmath>

#include "policies/ordering/orders.hpp"

namespace berth {
namespace {

/// Least slot-time first would be best if slots never stood idle, and least time first if they
/// never ran short. The rank takes the middle way.
constexpr double power_of_width = 0.5;

double rank_by_size(const RankedJob& job) {
    return (job.size_left() - job.preemption_margin()) * std::pow(job.slots(), power_of_width);
}

}  // namespace

constexpr OrderRule gittins_order{
    .rank = rank_by_size, .preempts = true, .goes_by_size = true, .hides_estimates = true};

constexpr OrderRule shortest_order{.rank = rank_by_size, .preempts = true, .goes_by_size = true};

}  // namespace berth
