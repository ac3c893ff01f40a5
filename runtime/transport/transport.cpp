#include "runtime/transport/transport.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "base/codec.hpp"

namespace berth::runtime {
namespace {

// MPI has nothing to sleep on, so for peers on other nodes it is polled at intervals in proportion
// to how long it has been quiet: a burst of short jobs is served within microseconds, and an idle
// worker costs almost nothing.
constexpr Seconds shortest_sleep = 20e-6;
constexpr Seconds longest_sleep = 10e-3;
constexpr double sleep_per_quiet_time = 1.0 / 16;
/// Workers are many, and only their own slots wait for them.
constexpr double workers_sleep_per_quiet_time = 1.0 / 3;

/// So that a flood of reports cannot hold up what is to be sent.
constexpr std::size_t most_messages_per_turn = 256;

/// The time for the last messages to go out, and for the launcher to see the coordinator's status
/// first.
constexpr Seconds time_to_leave = 2;
constexpr Seconds time_to_pass_on_output = 0.3;

template <typename... Cases>
bool is_any_of(const auto* message) {
    return message != nullptr && (std::holds_alternative<Cases>(*message) || ...);
}

/// Measurements and heartbeats come all the time, and are no sign that more will follow soon.
bool is_routine(const Message& message) {
    return is_any_of<Reported, Measured, GpuUsed, TaskUsed, Beat>(
               std::get_if<WorkerMessage>(&message)) ||
           is_any_of<ReadMeters>(std::get_if<WorkerCommand>(&message)) ||
           is_any_of<BeatAck>(&message);
}

/// Such messages come by the thousand, and go along with the next urgent message or the next poll.
bool can_wait(const Message& message) {
    const auto* event = std::get_if<WorkerMessage>(&message);
    if (const auto* measured = std::get_if<Measured>(event)) {
        return measured->rows.size() == 1 &&
               std::holds_alternative<record::CpuUseRow>(measured->rows.front());
    }
    return is_any_of<Reported, GpuUsed, TaskUsed, Beat, PortReserved>(event);
}

}  // namespace

Transport::Transport(WorkerState& state, Seconds patience) : state_(&state) {
    std::promise<void> joining;
    const std::future<void> joined = joining.get_future();
    thread_ =
        std::jthread([this, joining = std::move(joining)](const std::stop_token& stop) mutable {
            MpiTransport mpi;
            world_ = {mpi.self(), mpi.size(), mpi.survives_losses()};
            joining.set_value();
            try {
                serve(stop, mpi);
            } catch (const std::exception&) {
                const std::scoped_lock lock(mutex_);
                failure_ = std::current_exception();
            }
        });
    if (joined.wait_for(std::chrono::duration<double>(patience)) == std::future_status::ready) {
        return;
    }
    thread_.detach();
    throw JoinTimeout(fmt::format(
        "some of the run's processes did not start MPI within {:g} s; see that every node can run "
        "berth and reach the others, or allow longer with --heartbeat-timeout",
        patience));
}

void Transport::send(WorkerId to, Message message) {
    // TaskEnded goes out before the worker can say that its slot is free.
    if (!is_routine(message)) has_free_slot_ = true;
    const bool is_urgent = !can_wait(message);
    std::unique_lock lock(mutex_);
    outbox_.push_back({to, std::move(message)});
    if (!is_urgent || std::exchange(is_outbox_signalled_, true)) return;
    lock.unlock();
    outbox_filled_.signal();
}

std::vector<Transport::Packet> Transport::receive(bool was_ready) {
    if (was_ready) inbox_filled_.clear();
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    is_inbox_signalled_ = false;
    return std::exchange(inbox_, {});
}

void Transport::start_heartbeat(Seconds timeout) {
    const std::scoped_lock lock(mutex_);
    if (timeout != never) heartbeat_.emplace(timeout, *state_);
    outbox_filled_.signal();
}

void Transport::stop_heartbeat() {
    const std::scoped_lock lock(mutex_);
    heartbeat_.reset();
}

Seconds Transport::drop(WorkerId peer) {
    const std::scoped_lock lock(mutex_);
    lost_.insert(peer);
    to_drop_.push_back(peer);
    return answered_at_.try_emplace(peer, -never).first->second;
}

bool Transport::is_whole() {
    const std::scoped_lock lock(mutex_);
    return lost_.empty();
}

void Transport::leave(Departure departure) {
    {
        const std::scoped_lock lock(mutex_);
        departure_ = departure;
    }
    outbox_filled_.signal();
    thread_.join();
}

void Transport::serve(const std::stop_token& stop, MpiTransport& mpi) {
    const Doorbell doorbell;
    if (self() != coordinator_id) {
        mpi.send(coordinator_id, Encoder::encode(Message{doorbell.address()}));
    }
    while (!stop.stop_requested()) {
        if (const std::optional<Departure> departure = send_outbox(mpi)) {
            depart(mpi, *departure);
            return;
        }
        beat(mpi);
        for (std::size_t count = 0; count < most_messages_per_turn; ++count) {
            const std::optional<MpiTransport::Message> received = mpi.receive();
            if (!received) break;
            auto message = Decoder::decode<Message>(received->bytes);
            if (const auto* address = std::get_if<DoorbellAddress>(&message)) {
                meet(mpi, doorbell, received->from, *address);
            } else {
                on(mpi, received->from, std::move(message));
            }
        }
        for (const WorkerId peer : mpi.take_broken()) on(mpi, peer, WorkerMessage{Unreachable{}});
        sleep(mpi, doorbell);
    }
}

void Transport::sleep(const MpiTransport& mpi, const Doorbell& doorbell) {
    std::array sources{outbox_filled_.to_poll(), doorbell.to_poll()};
    wait_for(sources, pause(mpi));
    if (sources[0].revents != 0) outbox_filled_.clear();
    if (sources[1].revents != 0) {
        doorbell.clear();
        rung_at_ = monotonic_seconds();
    }
}

/// Each worker sends its address, and the coordinator answers those that it can ring.
void Transport::meet(MpiTransport& mpi, const Doorbell& doorbell, WorkerId peer,
                     const DoorbellAddress& address) {
    if (!doorbell.can_ring(address)) return;
    neighbours_[peer] = address;
    if (self() == coordinator_id) mpi.send(peer, Encoder::encode(Message{doorbell.address()}));
}

std::optional<Transport::Departure> Transport::send_outbox(MpiTransport& mpi) {
    std::unique_lock lock(mutex_);
    const std::vector<Packet> packets = std::exchange(outbox_, {});
    is_outbox_signalled_ = false;
    const std::vector<WorkerId> dropped = std::exchange(to_drop_, {});
    const std::optional<Departure> departure = departure_;
    lock.unlock();
    for (const WorkerId peer : dropped) mpi.drop(peer);
    std::set<WorkerId> to_ring;
    for (const auto& [to, message] : packets) {
        mpi.send(to, Encoder::encode(message));
        if (neighbours_.contains(to)) {
            if (!can_wait(message)) to_ring.insert(to);
        } else if (!is_routine(message)) {
            last_activity_ = monotonic_seconds();
        }
    }
    for (const WorkerId peer : to_ring) Doorbell::ring(neighbours_.at(peer));
    return departure;
}

void Transport::beat(MpiTransport& mpi) {
    const std::scoped_lock lock(mutex_);
    if (!heartbeat_) return;
    has_lost_coordinator_ = heartbeat_->is_coordinator_lost();
    const std::optional<Beat> beat = heartbeat_->beat_if_due();
    if (!beat) return;
    if (self() == coordinator_id) {
        heartbeat_->note({beat->sent});
    } else {
        mpi.send(coordinator_id, Encoder::encode(Message{WorkerMessage{*beat}}));
    }
}

void Transport::on(MpiTransport& mpi, WorkerId from, Message message) {
    const bool is_urgent = !can_wait(message);
    if (neighbours_.contains(from)) {
        if (is_urgent) rung_at_ = -never;
    } else if (!is_routine(message)) {
        last_activity_ = monotonic_seconds();
    }
    std::unique_lock lock(mutex_);
    if (const auto* answer = std::get_if<BeatAck>(&message)) {
        if (heartbeat_) heartbeat_->note(*answer);
        return;
    }
    const WorkerMessage* event = std::get_if<WorkerMessage>(&message);
    if (is_any_of<Unreachable>(event)) lost_.insert(from);
    if (const auto* beat = std::get_if<Beat>(event); beat != nullptr && !lost_.contains(from)) {
        answered_at_[from] = monotonic_seconds();
        mpi.send(from, Encoder::encode(Message{BeatAck{beat->sent}}));
    }
    inbox_.push_back({from, std::move(message)});
    if (!is_urgent || is_inbox_signalled_) return;
    // The woken thread may take this one's core at once, and must not find the lock held.
    is_inbox_signalled_ = true;
    lock.unlock();
    inbox_filled_.signal();
}

void Transport::depart(MpiTransport& mpi, const Departure& departure) const {
    if (departure.must_abort) {
        wait_for({}, time_to_pass_on_output);
        MpiTransport::abort(departure.exit_status);
    } else if (departure.notice.all_are_present) {
        mpi.finalise(departure.exit_status);
    } else if (self() == coordinator_id) {
        const Seconds latest = monotonic_seconds() + time_to_leave;
        while (mpi.is_busy() && monotonic_seconds() < latest) {
            std::ignore = mpi.receive();
            wait_for({}, shortest_sleep);
        }
        mpi.abandon(departure.exit_status);
    } else if (!survives_losses()) {
        wait_for({}, time_to_leave);
    }
}

Seconds Transport::pause(const MpiTransport& mpi) const {
    if (mpi.is_busy()) return shortest_sleep;
    const bool is_coordinator = self() == coordinator_id;
    const Seconds now = monotonic_seconds();
    Seconds pause = now - rung_at_;  // a ring may overtake its message
    // Only StartTask must not wait, and a worker with no free slot gets none.
    if (is_coordinator || has_free_slot_) {
        const double share = is_coordinator ? sleep_per_quiet_time : workers_sleep_per_quiet_time;
        pause = std::min(pause, (now - last_activity_) * share);
    }
    return std::clamp(pause, shortest_sleep, longest_sleep);
}

}  // namespace berth::runtime
