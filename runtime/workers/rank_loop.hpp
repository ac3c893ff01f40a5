#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "base/environment.hpp"
#include "runtime/process/spawner.hpp"
#include "runtime/transport/messages.hpp"
#include "runtime/transport/signals.hpp"
#include "runtime/transport/transport.hpp"
#include "runtime/workers/worker.hpp"

namespace berth::runtime {

/// One process of a run: its worker, its transport to the others, and the loop that serves both.
class RankLoop {
public:
    /// Starts MPI if a launcher started this process. Must be made before any thread. Throws
    /// JoinTimeout, and InputError if the launcher does not suit the MPI library.
    explicit RankLoop(Seconds heartbeat_timeout);

    [[nodiscard]] bool is_coordinator() const { return self() == coordinator_id; }
    [[nodiscard]] bool has_launcher() const { return transport_ != nullptr; }
    [[nodiscard]] std::size_t worker_count() const { return transport_ ? transport_->size() : 1; }
    [[nodiscard]] Seconds heartbeat_timeout() const { return heartbeat_timeout_; }
    [[nodiscard]] Time now() const { return clock_.now(); }

    /// The whole life of a process that is only a worker. False if the coordinator was lost.
    [[nodiscard]] bool work_until_shut_down();

    /// The coordinator's side. The coordinator keeps its own worker going by calling `turn`, which
    /// waits a little, at most until `until` or one of `wakes_for` is ready, and returns what the
    /// workers have said.
    void send(WorkerId to, WorkerCommand command) { post(to, std::move(command)); }
    [[nodiscard]] std::vector<Envelope> turn(Time until, std::span<const pollfd> wakes_for = {});

    [[nodiscard]] bool survives_losses() const {
        return transport_ && transport_->survives_losses();
    }

    /// Stops renewing that worker's lease, and returns the time of the last renewal.
    Time drop(WorkerId worker) { return clock_.at(transport_->drop(worker)); }

    /// The coordinator's last act, after the record is finished, as a launcher may end it at any
    /// moment from here on. The process must then exit with that status.
    void leave(int exit_status);

private:
    [[nodiscard]] WorkerId self() const { return transport_ ? transport_->self() : coordinator_id; }
    [[nodiscard]] std::unique_ptr<Transport> join_the_others();
    void post(WorkerId to, Message message);
    void execute(WorkerCommand command);

    // Made in this order: the environment is copied and the spawner forked before MPI starts.
    Seconds heartbeat_timeout_;
    Environment environment_ = current_environment();
    Spawner spawner_;
    StopSignals signals_;
    std::unique_ptr<Transport> transport_;  ///< Null without a launcher.
    Clock clock_;
    std::deque<Transport::Packet> arrived_;
    std::optional<Leave> leave_;
    Worker worker_;
};

}  // namespace berth::runtime
