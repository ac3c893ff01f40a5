#include "runtime/workers/rank_loop.hpp"

#include <sys/prctl.h>

#include <algorithm>

#include "runtime/transport/launcher.hpp"

namespace berth::runtime {
namespace {

/// Messages, supervisors and signals end a turn by themselves. This bound serves the callers'
/// timers.
constexpr Seconds longest_turn = 50e-3;

/// So that a flood of reports cannot keep the loop from its timers.
constexpr std::size_t most_events_per_turn = 256;

/// The other processes wait this much longer for MPI than the first, so that only one complains.
constexpr double workers_patience = 1.2;

}  // namespace

RankLoop::RankLoop(Seconds heartbeat_timeout)
    : heartbeat_timeout_(heartbeat_timeout),
      signals_(&spawner_.worker_state()),
      transport_(join_the_others()),
      worker_(environment_, spawner_, clock_,
              [this](WorkerMessage event) { post(coordinator_id, std::move(event)); }) {}

std::unique_ptr<Transport> RankLoop::join_the_others() {
    // By default Linux adds 50 microseconds to every sleep. Jobs descend from the spawner, and keep
    // the default.
    constexpr unsigned long slack_nanoseconds = 2000;
    prctl(PR_SET_TIMERSLACK, slack_nanoseconds);

    if (!needs_mpi(environment_)) return nullptr;
    skip_network_probes_on_one_node(environment_);
    const double share = launched_rank(environment_) == 0 ? 1 : workers_patience;
    auto transport = std::make_unique<Transport>(spawner_.worker_state(),
                                                 share * timeouts_to_start * heartbeat_timeout_);
    require_launchers_world(environment_, transport->size());
    return transport;
}

bool RankLoop::work_until_shut_down() {
    while (!leave_) {
        // The only message for the coordinator that a worker can get says that a peer is
        // unreachable.
        for (const Envelope& envelope : turn(never)) {
            if (envelope.from == coordinator_id && !leave_) return false;
        }
        if (transport_->has_lost_coordinator()) return false;
    }
    transport_->leave({*leave_});
    return true;
}

void RankLoop::leave(int exit_status) {
    if (!transport_) return;
    const Leave notice{transport_->is_whole()};
    for (const WorkerId worker : IdRange<WorkerId>{1, worker_count()}) post(worker, notice);
    transport_->leave({notice, exit_status,
                       exit_status != 0 && signals_.have_come() && is_under_hydra(environment_)});
}

void RankLoop::post(WorkerId to, Message message) {
    if (to == self()) {
        arrived_.push_back({to, std::move(message)});
    } else {
        transport_->send(to, std::move(message));
    }
}

void RankLoop::execute(WorkerCommand command) {
    if (transport_) {
        if (const auto* assign = std::get_if<Assign>(&command)) {
            transport_->start_heartbeat(assign->heartbeat_timeout);
        }
        if (std::holds_alternative<ShutDown>(command)) transport_->stop_heartbeat();
    }
    worker_.execute(std::move(command));
}

std::vector<Envelope> RankLoop::turn(Time until, std::span<const pollfd> wakes_for) {
    const bool is_inbox_ready =
        worker_.serve(arrived_.empty() ? std::min(longest_turn, until - now()) : 0,
                      transport_ ? transport_->to_poll() : pollfd{-1, 0, 0}, wakes_for);
    if (const auto signalled = signals_.take(); signalled && !worker_.is_shut_down()) {
        post(coordinator_id, *signalled);
    }
    if (transport_) {
        std::ranges::move(transport_->receive(is_inbox_ready), std::back_inserter(arrived_));
    }

    std::vector<Envelope> inbox;
    while (!arrived_.empty() && inbox.size() < most_events_per_turn) {
        auto [from, message] = std::move(arrived_.front());
        arrived_.pop_front();
        if (auto* event = std::get_if<WorkerMessage>(&message)) {
            inbox.push_back({from, std::move(*event)});
        } else if (auto* command = std::get_if<WorkerCommand>(&message)) {
            execute(std::move(*command));
        } else {
            leave_ = std::get<Leave>(message);
        }
    }
    if (transport_) transport_->set_has_free_slot(!worker_.is_full());
    return inbox;
}

}  // namespace berth::runtime
