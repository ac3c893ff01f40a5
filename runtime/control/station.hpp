#pragma once

#include <optional>
#include <vector>

#include "runtime/base/environment.hpp"
#include "runtime/control/link.hpp"
#include "runtime/control/messages.hpp"
#include "runtime/control/signals.hpp"
#include "runtime/process/spawner.hpp"
#include "runtime/worker/worker.hpp"

namespace berth {

/// One process of a run: its worker, its link to the others, and the loop that serves both.
class Station {
public:
    /// Starts MPI if a launcher started this process. Must be made before any thread.
    Station();

    [[nodiscard]] bool is_coordinator() const { return link_.self() == coordinator_id; }
    [[nodiscard]] bool has_launcher() const { return with_mpi_; }
    [[nodiscard]] std::size_t worker_count() const { return link_.size(); }
    [[nodiscard]] Time now() const { return clock_.now(); }

    /// The whole life of a process that is only a worker. False if it lost the coordinator.
    [[nodiscard]] bool work_until_dismissed();

    /// The coordinator's side: it keeps its own worker going by calling `turn`, which waits a
    /// little, at most until `until`, and returns what the workers have said.
    void send(WorkerId to, const Order& order);
    [[nodiscard]] std::vector<Envelope> turn(Time until);

    [[nodiscard]] bool survives_losses() const { return link_.survives_losses(); }
    void drop(WorkerId worker) { link_.drop(worker); }

    /// The coordinator's last act, after the record is finished, as a launcher may end it at any
    /// moment from here on. The process must then exit with that status.
    void leave(int exit_status);

private:
    using Message = std::variant<Order, News, Leave>;

    void post(WorkerId to, const Message& message);
    [[nodiscard]] Seconds patience() const;
    [[nodiscard]] static bool is_routine(const Message& message);

    // Made in this order: the environment is copied and the spawner forked before MPI starts.
    Environment environment_ = current_environment();
    bool with_mpi_;
    Spawner spawner_;
    StopSignals signals_;
    Link link_;
    Clock clock_;
    Time last_activity_ = 0;
    std::optional<Leave> leave_;
    Worker worker_;
};

}  // namespace berth
