// How the engine reaches the machines: over MPI (WorkerPool), or faked and in virtual time.
#pragma once

#include <filesystem>
#include <functional>
#include <variant>

#include "policies/cluster/layout.hpp"
#include "runtime/transport/messages.hpp"

namespace berth::runtime {

/// The run's clock.
using Now = std::function<Time()>;

/// The slots can be used no more. Every task on them still has its TaskEnded to come.
struct SlotsOut {
    Slots slots;
    std::string reason;
    bool ends_the_run = false;
};

using WorkerEvent = std::variant<Reported, GpuUsed, TaskUsed, TaskStalled, TaskEnded, SlotsOut,
                                 Signalled, Measured, Warning>;

/// A call that waits for the workers keeps whatever happens meanwhile for the next `poll`.
class Workers {
public:
    virtual ~Workers() = default;

    /// Waits for every worker, and deals out the slots. With no `cpu_slots_per_node`, a node
    /// without GPUs has a slot for each worker or, if there is no launcher, for each core. Throws
    /// InputError if a worker refuses the run.
    [[nodiscard]] virtual Cluster await_registration(std::optional<int> cpu_slots_per_node,
                                                     const std::vector<CpuJobs>& cpu_jobs) = 0;

    virtual void start(TaskId task, TaskSpec spec) = 0;
    virtual void stop(TaskId task, Seconds grace) = 0;

    /// Returns soon, at the latest at `until`, and often with nothing.
    [[nodiscard]] virtual std::vector<WorkerEvent> poll(Time until) = 0;

    /// From now on `poll` also returns when `source` is ready. A descriptor of -1 ends that.
    virtual void wake_for(pollfd /*source*/) {}

    /// The port that is free for the next attempt whose rank 0 is on this slot. Waits for the
    /// slot's worker if another attempt has only just taken the last one, as a neighbour may.
    [[nodiscard]] virtual int port_of(SlotId slot) = 0;

    /// Returns once every meter has been started.
    virtual void start_meters() = 0;

    /// A job is starting or has ended on these slots, so their meters should be read now.
    virtual void read_meters_of(const Slots& slots) = 0;

    /// The names of the workers that do not find that text in the file.
    [[nodiscard]] virtual std::vector<std::string> workers_that_miss(const FindNonce& nonce) = 0;

    /// Has every node end the processes on that trail, and returns how many there were.
    [[nodiscard]] virtual std::size_t end_leftovers(const Trail& trail) = 0;

    /// Collects the meters' last readings and ends the workers' work, unless that has been done.
    virtual void shut_down() = 0;
};

}  // namespace berth::runtime
