// What the pool does about a worker that has died, frozen or been cut off. Its slots are taken out
// at once, but its ranks are reported as ended only when they cannot be running any more, so that
// no job runs twice at once.
#include <fcntl.h>

#include <algorithm>
#include <csignal>

#include <fmt/format.h>

#include "runtime/workers/worker_pool.hpp"

namespace berth::runtime {
namespace {

/// The time for a supervisor to find that its lease will not be renewed, and to kill its task.
constexpr Seconds time_to_end_a_rank = 1;

/// A lost meter's missing time is recorded this often, so that a kill leaves little of it out.
constexpr Seconds longest_gap = 10;

}  // namespace

void WorkerPool::give_up(WorkerId worker, std::string_view how) {
    Member& member = members_[worker];
    const bool had_finished = member.stage == Stage::gone;
    send(worker, ShutDown{});  // in case the worker comes back
    const Time lease_ends = loop_->drop(worker) + loop_->heartbeat_timeout();
    failure_detector_.excuse(worker);
    member.stage = Stage::lost;
    if (had_finished) return;

    Loss& loss = losses_[worker] = {fmt::format("{} {}", name_of(worker), how)};
    warn(loss.reason);
    take_out({slots_of(worker), loss.reason, !loop_->survives_losses()});
    fence_off(worker, loss, lease_ends);
}

void WorkerPool::fence_off(WorkerId worker, Loss& loss, Time lease_ends) {
    std::vector<std::string> stems;
    for (const auto& [id, task] : tasks_) {
        if (task.worker == worker && !task.log_stem.empty()) stems.push_back(task.log_stem);
    }
    for (const std::string& stem : stems) {
        std::ignore = Descriptor::try_open(stem + given_up_ending, O_WRONLY | O_CREAT);
    }
    loss.tasks_gone_at = stems.empty() ? now() : std::max(now(), lease_ends) + time_to_end_a_rank;
    if (stems.empty()) return;

    // Another worker on the same node can end the tasks sooner, even if their supervisors were
    // killed too.
    for (const WorkerId other : members_.ids()) {
        if (members_[other].stage == Stage::ready &&
            inventories_[other].node == inventories_[worker].node) {
            send(other, EndLeftovers{worker, Trail::of_ranks(stems)});
            return;
        }
    }
}

void WorkerPool::end_lost_tasks() {
    if (losses_.empty()) return;
    fill_meter_gaps(longest_gap);
    std::erase_if(tasks_, [this](const auto& entry) {
        const auto loss = losses_.find(entry.second.worker);
        // A run that is stopping starts nothing again, so it need not wait for the lease.
        if (loss == losses_.end() || (now() < loss->second.tasks_gone_at && !is_stopping_)) {
            return false;
        }
        end_task({entry.first, ProcessExit::lost(now(), loss->second.reason)});
        return true;
    });
}

void WorkerPool::fill_meter_gaps(Seconds shortest) {
    for (const auto& [worker, loss] : losses_) {
        Measured missing{meter_gaps_.fill(worker, now(), shortest)};
        if (!missing.rows.empty()) events_.emplace_back(std::move(missing));
    }
}

Slots WorkerPool::slots_of(WorkerId worker) const {
    Slots slots;
    for (const SlotId slot : cluster_.slots.ids()) {
        if (cluster_.slots[slot].worker == worker) slots.push_back(slot);
    }
    return slots;
}

std::string WorkerPool::name_of(WorkerId worker) const {
    const std::string& node = inventories_[worker].node;
    return fmt::format("worker {}{}", index_of(worker), node.empty() ? "" : " on " + node);
}

}  // namespace berth::runtime
