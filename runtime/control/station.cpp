#include "runtime/control/station.hpp"

#include <algorithm>

#include "runtime/base/codec.hpp"
#include "runtime/control/launcher.hpp"

namespace berth {
namespace {

// MPI has nothing to sleep on, so it is polled, at intervals in proportion to how long it has been
// quiet: a burst of short jobs is served within microseconds, and an idle worker costs almost
// nothing.
constexpr Seconds shortest_sleep = 50e-6;
constexpr Seconds longest_sleep = 10e-3;
constexpr double sleep_per_quiet_time = 1.0 / 16;

/// So that a flood of reports cannot keep the loop from its timers.
constexpr std::size_t most_messages_per_turn = 256;

/// Measurements arrive all the time and call for no answer.
bool is_routine(const News& news) {
    return std::holds_alternative<Reported>(news) || std::holds_alternative<Measured>(news) ||
           std::holds_alternative<GpuUsed>(news);
}

}  // namespace

Station::Station()
    : with_mpi_(needs_mpi(environment_)),
      signals_(with_mpi_),
      link_(with_mpi_),
      worker_(environment_, spawner_, clock_,
              [this](News news) { post(coordinator_id, std::move(news)); }) {}

void Station::work_until_dismissed() {
    while (!worker_.is_dismissed() || link_.is_busy()) std::ignore = turn(never);
    close();
}

void Station::send(WorkerId to, const Order& order) {
    post(to, order);
}

void Station::post(WorkerId to, const Message& message) {
    link_.send(to, Encoder::encode(message));
    const auto* news = std::get_if<News>(&message);
    if (news == nullptr || !is_routine(*news)) last_activity_ = now();
}

Seconds Station::patience() const {
    if (link_.is_busy()) return link_.size() == 1 ? 0 : shortest_sleep;
    if (link_.size() == 1) return longest_sleep;
    return std::clamp((now() - last_activity_) * sleep_per_quiet_time, shortest_sleep,
                      longest_sleep);
}

std::vector<Envelope> Station::turn(Time until) {
    worker_.serve(std::min(patience(), until - now()));
    if (const auto grace = signals_.take(); grace && !worker_.is_dismissed()) {
        post(coordinator_id, Signalled{*grace});
    }

    std::vector<Envelope> inbox;
    while (inbox.size() < most_messages_per_turn) {
        const std::optional<Link::Message> received = link_.receive();
        if (!received) break;
        auto message = Decoder::decode<Message>(received->bytes);
        auto* news = std::get_if<News>(&message);
        if (news == nullptr || !is_routine(*news)) last_activity_ = now();
        if (news != nullptr) {
            inbox.push_back({received->from, std::move(*news)});
        } else {
            worker_.obey(std::get<Order>(message));
        }
    }
    return inbox;
}

}  // namespace berth
