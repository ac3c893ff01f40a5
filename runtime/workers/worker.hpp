#pragma once

#include <map>
#include <optional>

#include "runtime/devices/driver_thread.hpp"
#include "runtime/devices/hardware.hpp"
#include "runtime/meters/metering.hpp"
#include "runtime/workers/owned_slot.hpp"
#include "runtime/workers/task.hpp"

namespace berth::runtime {

/// Owns some slots: starts and stops tasks on them on command, and reads its meters.
/// A worker decides nothing, and reaches the coordinator only through `send`.
class Worker {
public:
    /// Finds the node's hardware and says Hello.
    Worker(const Environment& inherited, const Spawner& spawner, Clock& clock, SendMessage send);

    void execute(WorkerCommand command);

    /// Waits up to `patience` for a task to need attention, or for `commands` or `others` to be
    /// ready, and does whatever is due. Returns whether `commands` was ready.
    [[nodiscard]] bool serve(Seconds patience, pollfd commands, std::span<const pollfd> others);

    /// Whether no task can come until one has ended.
    [[nodiscard]] bool is_full() const;
    [[nodiscard]] bool is_shut_down() const { return is_shut_down_; }

private:
    void on(const Assign& command);
    void on(const FindNonce& command);
    void on(const StartMeters& command);
    void on(const ReadMeters& command);
    void on(StartTask& command);
    void on(const StopTask& command);
    void on(const FromConsole& command);
    void on(const EndLeftovers& command);
    void on(const ShutDown& command);

    [[nodiscard]] bool has_descriptors_for(std::size_t slot_count);
    [[nodiscard]] bool finds_seat_for(const StartTask& command, const OwnedSlot& slot);
    void serve_tasks(std::span<const pollfd> supervisors);
    void serve_mps(std::span<const pollfd> keepers);
    void advance_sweeps();
    void end_idle_helpers();
    void agree_on_time(const Assign& command);
    void pass_on(Sample sample);
    void read_gpu_activity();

    LaunchBuilder launches_;
    const Spawner* spawner_;
    Clock* clock_;
    SendMessage send_;
    Hardware hardware_;
    bool may_start_mps_;
    Metering metering_;
    std::map<SlotId, OwnedSlot> slots_;
    std::vector<OwnedSlot*> slots_fit_for_mps_;
    std::size_t spare_seats_ = 0;  ///< How many more there are descriptors for.
    std::map<TaskId, Task> tasks_;
    std::map<WorkerId, LeftoverSweep> sweeps_;
    Time hello_sent_ = 0;
    std::map<SlotId, DriverThread<std::optional<Utilisation>>> activity_;
    Time activity_due_ = 0;
    bool watches_spawner_ = true;
    bool is_shut_down_ = false;
};

}  // namespace berth::runtime
