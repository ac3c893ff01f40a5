#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "base/clock.hpp"
#include "base/scratch_folder.hpp"
#include "runtime/jobs/launch_builder.hpp"
#include "runtime/process/leftovers.hpp"
#include "runtime/process/spawner.hpp"
#include "runtime/reading/script_reader.hpp"
#include "runtime/transport/messages.hpp"
#include "runtime/workers/private_mps.hpp"
#include "runtime/workers/report_tail.hpp"

namespace berth::runtime {

using SendMessage = std::function<void(WorkerMessage)>;

/// A worker's end of one running task: passes on what its supervisor, its report and its script
/// say. Destroying it kills the task, unless that is being stopped and has grace left.
class Task {
public:
    /// The task is held until `launch`.
    Task(StartTask start, Channel supervisor, const Clock& clock, const SendMessage& send);

    /// Starts a task that is held, as a client of `mps` unless that is null.
    void launch(const AssignedSlot& slot, LaunchBuilder& launches, const PrivateMps* mps);

    [[nodiscard]] SlotId slot() const { return slot_; }
    [[nodiscard]] bool may_have_neighbours() const { return may_have_neighbours_; }

    /// Whether a signal has ended the task, or one of the programs of its shell.
    [[nodiscard]] bool was_killed() const { return exit_ && exit_->code > exit_after_signal; }

    /// Never ready once the supervisor has gone.
    [[nodiscard]] pollfd to_poll() const {
        return exit_ ? pollfd{-1, 0, 0} : supervisor_.to_poll();
    }

    void stop(Seconds grace) const { supervisor_.send(SupervisorCommand{StopRequest{grace}}); }
    void tell(const ConsoleCommand& command) const { supervisor_.send(SupervisorCommand{command}); }

    /// Once the task is over, returns its supervisor if that can take another task.
    [[nodiscard]] std::optional<Channel> release_supervisor() {
        return exit_ && !exit_->was_lost ? std::optional(std::move(supervisor_)) : std::nullopt;
    }

    /// Call when the supervisor's descriptor is ready.
    void on_supervisor_ready();

    /// Call when `due`. Returns true once all is passed on, TaskEnded last.
    [[nodiscard]] bool pass_on_reports();
    [[nodiscard]] Time due() const { return due_; }

private:
    void record_cpu(const CpuUsed& used);
    void report_use(const CpuUsed& since, std::uint64_t peak_ram_bytes) const;

    void on(const CpuUsed& used);
    void on(const Stall& stall) const;
    void on(const ConsoleEvent& event) const { (*send_)(ToConsole{id_, event}); }
    void on(const InterruptedByKey& key) const { (*send_)(Signalled{key.longest_grace}); }
    void on(const ProcessExit& exit);

    TaskId id_;
    SlotId slot_;
    std::int32_t job_;
    bool may_have_neighbours_;
    bool reports_use_;
    const Clock* clock_;
    const SendMessage* send_;
    std::unique_ptr<ScratchFolder> scratch_;
    std::string log_stem_;
    ReportTail reports_;
    ScriptReader script_;
    Channel supervisor_;
    std::optional<TaskSpec> held_;
    Seconds launched_ = monotonic_seconds();
    CpuUsed cpu_used_{launched_};
    std::optional<ProcessExit> exit_;
    std::optional<LeftoverSweep> sweep_;  ///< Ends what a killed supervisor has left.
    Time due_;
};

}  // namespace berth::runtime
