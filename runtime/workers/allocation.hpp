#pragma once

#include <optional>
#include <set>

#include "runtime/workers/workers.hpp"

namespace berth::runtime {

/// The events that concern running tasks. The allocation deals with the workers' other events
/// itself.
using TaskEvent =
    std::variant<Reported, GpuUsed, TaskUsed, TaskStalled, TaskEnded, SlotsOut, Signalled>;

/// The slots that a run holds, and the one way to run a task on them, for jobs and probes alike. It
/// remembers the signals and losses that a later phase of the run must know of.
class Allocation {
public:
    using Warn = std::function<void(const std::string&)>;
    using OnReadings = std::function<void(std::vector<record::Row>)>;

    /// Waits for the workers. Throws InputError if one refuses the run.
    Allocation(Workers& workers, Now now, Warn warn, std::optional<int> cpu_slots_per_node,
               const std::vector<CpuJobs>& cpu_jobs = {});

    [[nodiscard]] Cluster& cluster() { return cluster_; }
    [[nodiscard]] const Cluster& cluster() const { return cluster_; }
    [[nodiscard]] Workers& workers() const { return *workers_; }
    [[nodiscard]] Time now() const { return now_(); }

    [[nodiscard]] TaskId start(TaskSpec spec);
    void stop(TaskId task, Seconds grace) { workers_->stop(task, grace); }
    [[nodiscard]] std::vector<TaskEvent> poll(Time until);

    /// Readings go to `on_readings` from now until the workers are shut down.
    void start_meters(OnReadings on_readings);
    void shut_down();

    /// The shortest grace that a signal, or a loss that ends the run, has asked for.
    [[nodiscard]] std::optional<Seconds> stop_request() const { return stop_request_; }

    /// Whether a signal has come that is often followed by SIGKILL.
    [[nodiscard]] bool may_be_killed() const { return may_be_killed_; }

    [[nodiscard]] const std::vector<SlotsOut>& outages() const { return outages_; }

    /// Passes a warning on, unless the same one was given before.
    void warn(const std::string& text);

private:
    /// Whether the signal asks for more haste than any before it.
    bool note(const Signalled& signalled);

    Workers* workers_;
    Now now_;
    Warn warn_;
    OnReadings on_readings_;
    Cluster cluster_;
    std::size_t tasks_started_ = 0;
    std::optional<Seconds> stop_request_;
    bool may_be_killed_ = false;
    std::vector<SlotsOut> outages_;
    std::set<std::string> warnings_;
};

}  // namespace berth::runtime
