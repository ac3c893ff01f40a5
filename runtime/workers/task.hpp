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
#include "runtime/workers/report_tail.hpp"

namespace berth::runtime {

using SendMessage = std::function<void(WorkerMessage)>;

/// A worker's end of one running task: passes on what its supervisor, its report and its script
/// say. Destroying it kills the task, unless that is being stopped and has grace left.
class Task {
public:
    Task(const AssignedSlot& slot, StartTask start, LaunchBuilder& launches, Channel supervisor,
         const Clock& clock, const SendMessage& send);

    [[nodiscard]] SlotId slot() const { return slot_; }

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
    void on(const CpuUsed& used);
    void on(const Stall& stall) const;
    void on(const ConsoleEvent& event) const { (*send_)(ToConsole{id_, event}); }
    void on(const InterruptedByKey& key) const { (*send_)(Signalled{key.longest_grace}); }
    void on(const ProcessExit& exit);

    TaskId id_;
    SlotId slot_;
    const Clock* clock_;
    const SendMessage* send_;
    std::unique_ptr<ScratchFolder> scratch_;
    std::string log_stem_;
    ReportTail reports_;
    ScriptReader script_;
    Channel supervisor_;
    CpuUsed cpu_used_;
    std::optional<ProcessExit> exit_;
    std::optional<LeftoverSweep> sweep_;  ///< Ends what a killed supervisor has left.
    Time due_;
};

}  // namespace berth::runtime
