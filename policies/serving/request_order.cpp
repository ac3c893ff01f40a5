#include "policies/serving/request_order.hpp"

#include <map>
#include <utility>

namespace berth {
namespace {

/// Past this the root would be 0, and the order shortest first.
constexpr double highest_load = 0.98;

/// A replay is noisy, and a gamma that is too large is the safe error.
constexpr double replay_allowance = 2;

double gamma_of_replay(const RecentArrivals& arrivals, const LatencyModel& model, double servers) {
    std::vector<Seconds> gaps;
    std::vector<Seconds> sizes;
    for (Time last = arrivals.all().front().time; const auto& [time, items] : arrivals.all()) {
        gaps.push_back(time - std::exchange(last, time));
        sizes.push_back(model.mean(items));
    }
    return replayed_decay_rate(gaps, sizes, servers);
}

}  // namespace

BoostedOrder::BoostedOrder(RequestOrder order, const RecentArrivals& arrivals,
                           SharedLatencyModel fastest, double servers)
    : fastest_(std::move(fastest)), servers_(servers) {
    const SizeMix mix = arrivals.sizes();
    std::map<Seconds, double> weights;
    Seconds mean_size = 0;
    for (const auto& [items, probability] : mix.shares()) {
        weights[fastest_->mean(items)] += probability;
        mean_size += probability * fastest_->mean(items);
    }
    std::vector<GittinsRank::Atom> sizes;
    sizes.reserve(weights.size());
    for (const auto& [size, weight] : weights) sizes.push_back({size, weight});

    const double most_rate = highest_load * servers / mean_size;
    gamma_ = tail_decay_rate(sizes, std::min(arrivals.rate(), most_rate), servers);
    if (arrivals.rate() < most_rate) {
        gamma_ = std::min(gamma_, replay_allowance * gamma_of_replay(arrivals, *fastest_, servers));
    }
    if (order == RequestOrder::gamma_gittins) gittins_.emplace(sizes, gamma_, servers);
}

Time BoostedOrder::turn_of(const Part& part, double weight) const {
    if (gittins_) {
        return part.arrival -
               gittins_->boost_at(part.first == 0 ? 0 : weight * fastest_->mean(part.first));
    }
    // On several servers a long request that starts late is itself the tail, so it gets a head
    // start.
    const Seconds size = weight * fastest_->mean(part.items);
    return part.arrival - boost_for(size, gamma_, servers_) - size * (servers_ - 1) / servers_;
}

}  // namespace berth
