#include "runtime/control/station.hpp"

#include <sys/prctl.h>

#include <algorithm>

#include "runtime/base/codec.hpp"
#include "runtime/control/launcher.hpp"

namespace berth {
namespace {

// MPI has nothing to sleep on, so it is polled, at intervals in proportion to how long it has been
// quiet: a burst of short jobs is served within microseconds, and an idle worker costs almost
// nothing.
constexpr Seconds shortest_sleep = 20e-6;
constexpr Seconds longest_sleep = 10e-3;
constexpr double sleep_per_quiet_time = 1.0 / 16;

/// Workers are many, and only their own slots wait for them.
constexpr double workers_sleep_per_quiet_time = 1.0 / 3;

/// So that a flood of reports cannot keep the loop from its timers.
constexpr std::size_t most_messages_per_turn = 256;

/// For the last messages to go out, and for the launcher to see the coordinator's status first.
constexpr Seconds time_to_leave = 2;

template <typename... Cases>
bool is_any_of(const auto* message) {
    return message != nullptr && (std::holds_alternative<Cases>(*message) || ...);
}

}  // namespace

Station::Station()
    : with_mpi_(needs_mpi(environment_)),
      signals_(with_mpi_),
      link_(with_mpi_),
      worker_(environment_, spawner_, clock_,
              [this](News news) { post(coordinator_id, std::move(news)); }) {
    // By default Linux adds 50 microseconds to every sleep. Jobs descend from the spawner, and keep
    // that.
    constexpr unsigned long slack_nanoseconds = 2000;
    prctl(PR_SET_TIMERSLACK, slack_nanoseconds);
}

bool Station::work_until_dismissed() {
    while (!leave_) {
        // The only news that a worker can get is that a peer is unreachable.
        for (const Envelope& envelope : turn(never)) {
            if (envelope.from == coordinator_id && !leave_) return false;
        }
        if (worker_.is_forsaken()) return false;
    }
    if (leave_->all_are_present) {
        link_.finalise(0);
    } else if (!link_.survives_losses()) {
        wait_for({}, time_to_leave);
    }
    return true;
}

void Station::leave(int exit_status) {
    const Leave notice{link_.is_whole()};
    for (const WorkerId worker : IdRange<WorkerId>{1, link_.size()}) post(worker, notice);
    if (notice.all_are_present) {
        link_.finalise(exit_status);
        return;
    }
    for (const Time latest = now() + time_to_leave; link_.is_busy() && now() < latest;) {
        std::ignore = turn(latest);
    }
    link_.abandon(exit_status);
}

/// Measurements and heartbeats come all the time, and are no sign that more will follow soon.
bool Station::is_routine(const Message& message) {
    return is_any_of<Reported, Measured, GpuUsed, Beat>(std::get_if<News>(&message)) ||
           is_any_of<BeatHeard, ReadMeters>(std::get_if<Order>(&message));
}

void Station::send(WorkerId to, const Order& order) {
    post(to, order);
}

void Station::post(WorkerId to, const Message& message) {
    link_.send(to, Encoder::encode(message));
    if (!is_routine(message)) last_activity_ = now();
}

Seconds Station::patience() const {
    if (link_.is_busy()) return link_.size() == 1 ? 0 : shortest_sleep;
    if (link_.size() == 1) return longest_sleep;
    // The order that must not wait is one to start a rank, and a rank's end wakes its worker
    // anyway.
    if (!is_coordinator() && worker_.is_full()) return longest_sleep;
    const double share = is_coordinator() ? sleep_per_quiet_time : workers_sleep_per_quiet_time;
    return std::clamp((now() - last_activity_) * share, shortest_sleep, longest_sleep);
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
        if (!is_routine(message)) last_activity_ = now();
        if (auto* news = std::get_if<News>(&message)) {
            inbox.push_back({received->from, std::move(*news)});
        } else if (const auto* order = std::get_if<Order>(&message)) {
            worker_.obey(*order);
        } else {
            leave_ = std::get<Leave>(message);
        }
    }
    for (const WorkerId peer : link_.take_broken()) inbox.push_back({peer, Unreachable{}});
    return inbox;
}

}  // namespace berth
