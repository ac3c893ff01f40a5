#include "runtime/transport/transport.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "base/codec.hpp"

namespace berth::runtime {
namespace {

// MPI has nothing to sleep on, so it is polled, at intervals in proportion to how long it has been
// quiet: a burst of short jobs is served within microseconds, and an idle worker costs almost
// nothing.
constexpr Seconds shortest_sleep = 20e-6;
constexpr Seconds longest_sleep = 10e-3;
constexpr double sleep_per_quiet_time = 1.0 / 16;
/// Workers are many, and only their own slots wait for them.
constexpr double workers_sleep_per_quiet_time = 1.0 / 3;

/// So that a flood of reports cannot hold up what is to be sent.
constexpr std::size_t most_messages_per_turn = 256;

/// For the last messages to go out, and for the launcher to see the coordinator's status first.
constexpr Seconds time_to_leave = 2;
constexpr Seconds time_to_pass_on_output = 0.3;

template <typename... Cases>
bool is_any_of(const auto* message) {
    return message != nullptr && (std::holds_alternative<Cases>(*message) || ...);
}

/// Measurements and heartbeats come all the time, and are no sign that more will follow soon.
bool is_routine(const Message& message) {
    return is_any_of<Reported, Measured, GpuUsed, Beat>(std::get_if<WorkerMessage>(&message)) ||
           is_any_of<ReadMeters>(std::get_if<WorkerCommand>(&message)) ||
           is_any_of<BeatHeard>(&message);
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
    // News of a rank's end goes out before the worker can say that its slot is free.
    if (!is_routine(message)) has_free_slot_ = true;
    std::unique_lock lock(mutex_);
    outbox_.push_back({to, std::move(message)});
    if (outbox_.size() > 1) return;
    lock.unlock();
    outbox_filled_.signal();
}

std::vector<Transport::Packet> Transport::receive() {
    const std::scoped_lock lock(mutex_);
    if (failure_) std::rethrow_exception(failure_);
    if (std::exchange(is_inbox_signalled_, false)) inbox_filled_.clear();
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
    while (!stop.stop_requested()) {
        if (const std::optional<Departure> departure = send_outbox(mpi)) {
            depart(mpi, *departure);
            return;
        }
        beat(mpi);
        for (std::size_t count = 0; count < most_messages_per_turn; ++count) {
            const std::optional<MpiTransport::Message> received = mpi.receive();
            if (!received) break;
            on(mpi, received->from, Decoder::decode<Message>(received->bytes));
        }
        for (const WorkerId peer : mpi.take_broken()) on(mpi, peer, WorkerMessage{Unreachable{}});
        std::array sources{outbox_filled_.to_poll()};
        wait_for(sources, pause(mpi));
        if (sources.front().revents != 0) outbox_filled_.clear();
    }
}

std::optional<Transport::Departure> Transport::send_outbox(MpiTransport& mpi) {
    std::unique_lock lock(mutex_);
    const std::vector<Packet> packets = std::exchange(outbox_, {});
    const std::vector<WorkerId> dropped = std::exchange(to_drop_, {});
    const std::optional<Departure> departure = departure_;
    lock.unlock();
    for (const WorkerId peer : dropped) mpi.drop(peer);
    for (const auto& [to, message] : packets) {
        mpi.send(to, Encoder::encode(message));
        if (!is_routine(message)) last_activity_ = monotonic_seconds();
    }
    return departure;
}

void Transport::beat(MpiTransport& mpi) {
    const std::scoped_lock lock(mutex_);
    if (!heartbeat_) return;
    is_forsaken_ = heartbeat_->has_lost_hope();
    const std::optional<Beat> beat = heartbeat_->beat_if_due();
    if (!beat) return;
    if (self() == coordinator_id) {
        heartbeat_->note({beat->sent});
    } else {
        mpi.send(coordinator_id, Encoder::encode(Message{WorkerMessage{*beat}}));
    }
}

void Transport::on(MpiTransport& mpi, WorkerId from, Message message) {
    if (!is_routine(message)) last_activity_ = monotonic_seconds();
    const std::scoped_lock lock(mutex_);
    if (const auto* answer = std::get_if<BeatHeard>(&message)) {
        if (heartbeat_) heartbeat_->note(*answer);
        return;
    }
    const WorkerMessage* event = std::get_if<WorkerMessage>(&message);
    if (is_any_of<Unreachable>(event)) lost_.insert(from);
    if (const auto* beat = std::get_if<Beat>(event); beat != nullptr && !lost_.contains(from)) {
        answered_at_[from] = monotonic_seconds();
        mpi.send(from, Encoder::encode(Message{BeatHeard{beat->sent}}));
    }
    // These come by the thousand, and can wait for the receiver's next turn.
    const bool can_wait = is_any_of<Reported, GpuUsed, Beat>(event);
    inbox_.push_back({from, std::move(message)});
    if (!can_wait && !std::exchange(is_inbox_signalled_, true)) inbox_filled_.signal();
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
    // The order that must not wait is one to start a rank, and news of a rank's end wakes this
    // thread anyway.
    if (size() == 1 || (!is_coordinator && !has_free_slot_)) return longest_sleep;
    const double share = is_coordinator ? sleep_per_quiet_time : workers_sleep_per_quiet_time;
    return std::clamp((monotonic_seconds() - last_activity_) * share, shortest_sleep,
                      longest_sleep);
}

}  // namespace berth::runtime
