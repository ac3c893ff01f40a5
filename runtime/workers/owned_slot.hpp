#pragma once

#include <deque>
#include <map>
#include <optional>

#include "runtime/workers/private_mps.hpp"
#include "runtime/workers/reserved_port.hpp"

namespace berth::runtime {

/// What a worker keeps for one of its slots from task to task. The slot has a seat for each task
/// that it has run at once.
class OwnedSlot {
public:
    explicit OwnedSlot(AssignedSlot slot) : assigned(std::move(slot)) {}

    AssignedSlot assigned;
    std::optional<PrivateMps> mps;  ///< If the slot's GPU is fit for it.

    [[nodiscard]] int next_port() const { return next_port_.number(); }
    [[nodiscard]] bool has_tasks() const { return !taken_.empty(); }
    [[nodiscard]] bool has_free_seat() const { return !free_.empty(); }

    /// Gives the task a seat, a new one if need be, and returns the supervisor for it.
    [[nodiscard]] Channel seat(TaskId task, const Spawner& spawner);
    void give_port_to(TaskId task) { taken_.at(task).port = std::exchange(next_port_, {}); }
    void unseat(TaskId task, std::optional<Channel> supervisor);

    /// The channels of the idle supervisors and of MPS's keeper, which all end when hung up on.
    [[nodiscard]] std::vector<Channel> release_helpers();

private:
    struct Seat {
        std::optional<ReservedPort> port;  ///< Outlasts its task, as the attempt's other ranks may.
        std::optional<Channel> idle_supervisor;  ///< Forking one costs more than a short job.
    };

    ReservedPort next_port_;
    std::deque<Seat> free_ = std::deque<Seat>(1);  ///< The longest free comes first.
    std::map<TaskId, Seat> taken_;
};

}  // namespace berth::runtime
