// Queue orders for the tail: serve the smallest arrival time less a boost.
//
// Boost is from Yu and Scully (2024, arXiv 2404.08826), and gamma-Gittins from Harlev, Yu and
// Scully (2025). Gamma is the rate at which the tail of first come, first served decays.
#pragma once

#include <span>
#include <vector>

#include "policies/core/time.hpp"
#include "policies/ordering/gittins.hpp"

namespace berth {

using SizeAtoms = std::span<const GittinsRank::Atom>;

/// For a known size s on k servers:  log(1 / (1 - exp(-gamma s / k))) / gamma
[[nodiscard]] Seconds boost_for(Seconds size, double gamma, double servers);

/// For Poisson arrivals, the root of  rate E[exp(gamma S / k) - 1] = gamma.
/// Requires rising sizes, and a load below 1.
[[nodiscard]] double tail_decay_rate(SizeAtoms sizes, double arrival_rate, double servers);

/// Gamma for any arrivals, from a replay of them through one queue: the inverse of the backlog's
/// mean excess over its 90th percentile. Infinite if there is no excess.
[[nodiscard]] double replayed_decay_rate(std::span<const Seconds> gaps,
                                         std::span<const Seconds> sizes, double servers);

/// The boost of a request whose size S is known only by its distribution. With t = gamma / k it is
/// log G / gamma, where
///     G(a) = max over b > a of  E[exp(t (S - a)); S <= b] / E[exp(t (min(S, b) - a)) - 1; S > a]
/// That is the inverse of the plain Gittins rank of the sizes exp(t S) - 1, with a completion worth
/// exp(t S).
class GammaGittins {
public:
    /// The sizes must rise, with gamma x size / servers below 700.
    GammaGittins(SizeAtoms sizes, double gamma, double servers);

    /// Past the largest size, the boost is 0.
    [[nodiscard]] Seconds boost_at(Seconds age) const;

private:
    double gamma_;
    double tilt_;
    Seconds largest_;
    GittinsRank tilted_;
};

}  // namespace berth
