#include "runtime/workers/owned_slot.hpp"

namespace berth::runtime {

Channel OwnedSlot::seat(TaskId task, const Spawner& spawner) {
    Seat& seat = taken_[task];
    if (!free_.empty()) {
        seat = std::move(free_.front());
        free_.pop_front();
    }
    // An idle supervisor has nothing to say, so one that is ready has been killed.
    std::optional<Channel> idle = std::exchange(seat.idle_supervisor, std::nullopt);
    return idle && !idle->is_ready() ? std::move(*idle) : spawner.new_supervisor();
}

void OwnedSlot::unseat(TaskId task, std::optional<Channel> supervisor) {
    free_.push_back({std::move(taken_.extract(task).mapped().port), std::move(supervisor)});
}

std::vector<Channel> OwnedSlot::release_helpers() {
    std::vector<Channel> helpers;
    const auto add = [&](std::optional<Channel> helper) {
        if (helper) helpers.push_back(std::move(*helper));
    };
    for (Seat& seat : free_) add(std::exchange(seat.idle_supervisor, std::nullopt));
    if (mps) add(mps->release_keeper());
    return helpers;
}

}  // namespace berth::runtime
