// Kairos (Li et al., HPDC 2023, arXiv 2210.05889): the oldest requests are matched to all replicas,
// busy ones too, at the least cost in weighted time. Only the pairs with an idle replica start.
#include <algorithm>
#include <cmath>

#include "policies/serving/assignment.hpp"
#include "policies/serving/dispatch.hpp"

namespace berth {
namespace {

/// The paper's program has penalties of 1000 and 500 ms. They grow here with a longer target, which
/// would otherwise outweigh them.
double cost_of(const RequestQueue& queue, const Part& part, const Replica& replica, Time now) {
    constexpr double margin = 0.02;
    const Seconds penalty = std::max(1.0, 1.25 * queue.latency_target);
    const Seconds wait = replica.free_at > now ? replica.wait(now) : 0;
    const Seconds time = wait + replica.model_for(part).mean(part.items);
    const Seconds left = queue.deadline_of(part) - now;
    if (left >= 0 && time > left) return penalty;
    if (left >= 0 && time > left - margin * queue.latency_target) return penalty / 2;
    return std::max(0.01, std::round(100 * replica.worth) / 100) * time;
}

}  // namespace

void assign_as_kairos(RequestQueue& queue, Time now) {
    const std::size_t replicas = queue.replicas.size();
    const std::size_t requests = std::min(queue.waiting.size(), 2 * replicas);
    const bool requests_choose = requests <= replicas;
    std::vector<double> costs(requests * replicas);
    for (std::size_t i = 0; i < requests; ++i) {
        const Part& part = queue.waiting[i];
        for (std::size_t j = 0; j < replicas; ++j) {
            costs[requests_choose ? i * replicas + j : j * requests + i] =
                cost_of(queue, part, queue.replicas[j], now);
        }
    }

    std::vector<std::pair<std::size_t, std::size_t>> starts;
    for (std::size_t row = 0;
         const std::size_t column : cheapest_assignment(costs, std::max(requests, replicas))) {
        const auto pair = requests_choose ? std::pair(row, column) : std::pair(column, row);
        if (queue.replicas[pair.second].is_idle()) starts.push_back(pair);
        ++row;
    }
    std::ranges::sort(starts, std::greater{});
    for (const auto& [place, replica] : starts) queue.give(place, queue.replicas[replica], now);
}

}  // namespace berth
