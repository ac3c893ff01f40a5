#include "workloads/client/patience.hpp"

#include <fmt/format.h>

#include "workloads/client/errors.hpp"

namespace berth::workloads {
namespace {

constexpr double seconds_between_looks = 0.02;

/// After a stop signal, a healthy job finishes its step and saves; one with a hung rank never does.
constexpr double seconds_when_stopping = 5;

}  // namespace

void Patience::check(std::string_view awaited) {
    const double waited = seconds();
    if (waited < looked_at_ + seconds_between_looks) return;
    looked_at_ = waited;
    if (const auto rank = peers_->departed()) {
        throw PeerLost(fmt::format("rank {} left during {}", *rank, awaited));
    }
    if (waited > peer_timeout_seconds() || (is_asked_to_stop() && waited > seconds_when_stopping)) {
        throw PeerLost(
            fmt::format("{} was not joined by every rank within {:.0f} s", awaited, waited));
    }
}

}  // namespace berth::workloads
