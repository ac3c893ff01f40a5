#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/environment.hpp"
#include "runtime/process/spawner.hpp"
#include "runtime/transport/messages.hpp"

namespace berth::runtime {

/// Whether the site or its batch system runs MPS here, in which case berth starts none.
[[nodiscard]] bool has_mps_of_others(const Environment& inherited,
                                     const std::filesystem::path& root);

/// A worker's end of the private MPS daemon of one GPU. Each GPU has its own, so that a fault stays
/// on one. No call waits.
class PrivateMps {
public:
    PrivateMps(const AssignedSlot& slot, const Spawner& spawner)
        : command_{slot.gpu, slot.cpus}, spawner_(&spawner) {}

    /// Call for every task that starts on the GPU. Returns whether the task is a client, and then
    /// it must wait while the daemon `is_starting`.
    [[nodiscard]] bool admit(TaskId task, const TaskSpec& spec);

    /// `was_killed` says that the task may have left work on the GPU.
    void note_end(TaskId task, bool was_killed);

    [[nodiscard]] bool is_starting() const { return keeper_ && pipe_folder_.empty(); }

    /// What a client needs after its plan's variables; nothing if there is no daemon.
    [[nodiscard]] std::vector<Variable> variables_for(const RankPlan& plan) const;

    [[nodiscard]] pollfd to_poll() const { return keeper_ ? keeper_->to_poll() : pollfd{-1, 0, 0}; }

    /// Call when `to_poll` is ready. Returns why the GPU goes without MPS from now on, if that is
    /// worth a warning.
    [[nodiscard]] std::optional<std::string> on_keeper_ready();

    /// The keeper ends the daemon once its channel is closed.
    std::optional<Channel> release_keeper();

private:
    KeepMps command_;
    const Spawner* spawner_;
    std::optional<Channel> keeper_;
    std::string pipe_folder_;
    std::set<TaskId> clients_;
    bool is_in_doubt_ = false;  ///< A client was killed, so the daemon gets no more.
    bool has_failed_ = false;
};

}  // namespace berth::runtime
