#pragma once

#include <map>
#include <optional>

#include "runtime/devices/gpu_activity.hpp"
#include "runtime/devices/hardware.hpp"
#include "runtime/meters/sampler.hpp"
#include "runtime/worker/heartbeat.hpp"
#include "runtime/worker/rank.hpp"
#include "runtime/worker/reserved_port.hpp"

namespace berth {

/// Owns some slots: starts and stops ranks on them as it is told, and reads its meters.
/// It decides nothing, and reaches the coordinator only through `send`.
class Worker {
public:
    /// Finds the node's hardware and says Hello.
    Worker(const Environment& inherited, const Spawner& spawner, Clock& clock, SendNews send);

    void obey(const Order& order);

    /// Waits up to `patience` for a rank to need attention, and does whatever is due.
    void serve(Seconds patience);

    [[nodiscard]] bool is_full() const { return !ranks_.empty() && ranks_.size() == slots_.size(); }
    [[nodiscard]] bool is_dismissed() const { return is_dismissed_; }

    /// Whether the coordinator has been silent for so long that it must be lost. Ask at each turn.
    [[nodiscard]] bool is_forsaken() { return heartbeat_.has_lost_hope(); }

private:
    struct OwnedSlot {
        AssignedSlot assigned;
        ReservedPort next_port;
        std::optional<ReservedPort> port_in_use;  ///< Kept until the attempt is surely over.
        std::optional<Channel> idle_keeper;       ///< Forking one costs more than a short job.
    };

    void on(const Assign& order);
    void on(const StartMeters& order);
    void on(const ReadMeters& order);
    void on(const StartRank& order);
    void on(const StopRank& order);
    void on(const EndLeftovers& order);
    void on(const BeatHeard& order);
    void on(const RollCall& order);
    void on(const Dismiss& order);

    void advance_sweeps();
    void agree_on_time(const Assign& order);
    void read_meters(bool is_last);
    void pass_on(Sample sample);
    void read_gpu_activity();

    Environment environment_;
    const Spawner* spawner_;
    Clock* clock_;
    SendNews send_;
    Hardware hardware_;
    Sampler sampler_;
    std::map<SlotId, OwnedSlot> slots_;
    std::map<SlotId, Rank> ranks_;
    std::map<WorkerId, LeftoverSweep> sweeps_;
    Heartbeat heartbeat_;
    Time hello_sent_ = 0;
    std::map<SlotId, GpuActivity> activity_;
    Time activity_due_ = 0;
    bool watches_spawner_ = true;
    bool is_dismissed_ = false;
};

}  // namespace berth
