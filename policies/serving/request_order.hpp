// The turn that each request gets in a router's queue.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "policies/serving/boost.hpp"
#include "policies/serving/queue.hpp"
#include "policies/serving/recent_arrivals.hpp"

namespace berth {

enum class RequestOrder : std::uint8_t {
    fcfs,
    boost,          ///< Small requests go ahead, by their sizes.
    gamma_gittins,  ///< Boost without known sizes, by how much of a request has been served.
};
constexpr auto names_of(RequestOrder /*tag*/) {
    return std::to_array<std::string_view>({"fcfs", "boost", "gamma-gittins"});
}

/// One of the two boosted orders, with gamma estimated from recent traffic. A request's size is its
/// time on the fastest replica, and the pool counts as `servers` such replicas.
class BoostedOrder {
public:
    BoostedOrder(RequestOrder order, const RecentArrivals& arrivals, SharedLatencyModel fastest,
                 double servers);

    [[nodiscard]] double gamma() const { return gamma_; }

    /// The part takes `weight` times as long as the fastest replica's model says.
    [[nodiscard]] Time turn_of(const Part& part, double weight) const;

private:
    SharedLatencyModel fastest_;
    double servers_;
    double gamma_ = 0;
    std::optional<GammaGittins> gittins_;
};

}  // namespace berth
