#pragma once

#include <atomic>
#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <stdexcept>
#include <thread>
#include <vector>

#include "base/wakeup.hpp"
#include "runtime/transport/heartbeat.hpp"
#include "runtime/transport/messages.hpp"
#include "runtime/transport/mpi_transport.hpp"

namespace berth::runtime {

/// Some process of the run never started MPI. This process is still inside MPI_Init, so it can only
/// leave by _Exit.
class JoinTimeout : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// The thread that calls MPI. It also sends and answers the heartbeats, and it touches neither a
/// file nor a driver, so no process seems lost because its other threads are waiting for one.
class Transport {
public:
    /// A message, with its sender if it has arrived, and else with its receiver.
    struct Packet {
        WorkerId peer{};
        Message message;
    };

    struct Departure {
        Leave notice;
        int exit_status = 0;
        bool must_abort = false;  ///< The launcher would not pass the status on otherwise.
    };

    /// Starts MPI. Throws JoinTimeout if that takes longer than `patience`.
    Transport(WorkerState& state, Seconds patience);
    Transport(const Transport&) = delete;
    Transport& operator=(const Transport&) = delete;
    ~Transport() = default;

    [[nodiscard]] WorkerId self() const { return world_.self; }
    [[nodiscard]] std::size_t size() const { return world_.size; }
    [[nodiscard]] bool survives_losses() const { return world_.survives_losses; }

    void send(WorkerId to, Message message);

    /// Ready when there is something to receive that should not wait.
    [[nodiscard]] pollfd to_poll() const { return inbox_filled_.to_poll(); }

    /// `was_ready` is what the last wait found of `to_poll`. A peer that MPI can no longer reach is
    /// said to have sent Unreachable.
    [[nodiscard]] std::vector<Packet> receive(bool was_ready);

    /// A worker with no free slot expects no urgent command, so MPI is polled less often.
    void set_has_free_slot(bool has) { has_free_slot_ = has; }

    void start_heartbeat(Seconds timeout);
    void stop_heartbeat();

    /// Whether the coordinator has been silent for so long that it must be lost.
    [[nodiscard]] bool has_lost_coordinator() const { return has_lost_coordinator_; }

    /// From now on that peer's beats get no answer. Returns the time of the last answer, on the
    /// monotonic clock.
    Seconds drop(WorkerId peer);

    /// Whether no peer is out of reach or dropped.
    [[nodiscard]] bool is_whole();

    /// Sends what is left, and ends MPI in the way that suits who is still there. The process must
    /// then exit with that status.
    void leave(Departure departure);

private:
    struct World {
        WorkerId self{};
        std::size_t size = 1;
        bool survives_losses = false;
    };

    void serve(const std::stop_token& stop, MpiTransport& mpi);
    std::optional<Departure> send_outbox(MpiTransport& mpi);
    void sleep(const MpiTransport& mpi, const Doorbell& doorbell);
    void beat(MpiTransport& mpi);
    void meet(MpiTransport& mpi, const Doorbell& doorbell, WorkerId peer,
              const DoorbellAddress& address);
    void on(MpiTransport& mpi, WorkerId from, Message message);
    void depart(MpiTransport& mpi, const Departure& departure) const;
    [[nodiscard]] Seconds pause(const MpiTransport& mpi) const;

    WorkerState* state_;
    World world_;
    Wakeup inbox_filled_;
    Wakeup outbox_filled_;
    std::atomic<bool> has_free_slot_ = true;
    std::atomic<bool> has_lost_coordinator_ = false;

    // Only the transport's thread uses these.
    std::map<WorkerId, DoorbellAddress> neighbours_;  ///< The peers that ring, and are rung.
    Seconds last_activity_ = 0;  ///< The last message to or from any other peer.
    Seconds rung_at_ = -never;   ///< The last ring, until its message comes.

    std::mutex mutex_;  ///< Guards all below.
    std::vector<Packet> inbox_;
    bool is_inbox_signalled_ = false;
    std::vector<Packet> outbox_;
    bool is_outbox_signalled_ = false;
    std::vector<WorkerId> to_drop_;
    std::set<WorkerId> lost_;
    std::map<WorkerId, Seconds> answered_at_;
    std::optional<Heartbeat> heartbeat_;
    std::optional<Departure> departure_;
    std::exception_ptr failure_;

    std::jthread thread_;
};

}  // namespace berth::runtime
