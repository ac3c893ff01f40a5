#include "runtime/workers/private_mps.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "runtime/devices/visible_gpus.hpp"
#include "runtime/process/mps_keeper.hpp"

namespace berth::runtime {

bool has_mps_of_others(const Environment& inherited, const std::filesystem::path& root) {
    // Slurm sets the percentage for a job that asked for its gres/mps.
    std::error_code unreadable;
    return inherited.contains("CUDA_MPS_PIPE_DIRECTORY") ||
           inherited.contains("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE") ||
           exists(root / "tmp/nvidia-mps/control", unreadable);
}

bool PrivateMps::admit(TaskId task, const TaskSpec& spec) {
    // Volta's server takes 48 contexts, and a rank may have more than one.
    constexpr std::size_t most_clients = 24;
    if (!spec.plan.tenancy.may_use_mps) {
        // An idle server still holds some of the GPU's memory.
        if (clients_.empty()) release_keeper();
        return false;
    }
    if (has_failed_ || is_in_doubt_ || clients_.size() == most_clients) return false;
    if (!keeper_) {
        keeper_ = spawner_->new_supervisor();
        keeper_->send(SupervisorCommand{command_});
    }
    keeper_->send(MpsClient{spec.grace});
    clients_.insert(task);
    return true;
}

void PrivateMps::note_end(TaskId task, bool was_killed) {
    if (clients_.erase(task) == 0) return;
    is_in_doubt_ |= was_killed;
    if (is_in_doubt_ && clients_.empty()) release_keeper();
}

std::vector<Variable> PrivateMps::variables_for(const RankPlan& plan) const {
    if (pipe_folder_.empty()) return {};
    // A server numbers its GPUs anew, so only a UUID means the same with it and without.
    std::vector<Variable> variables{{"CUDA_MPS_PIPE_DIRECTORY", pipe_folder_},
                                    {cuda_devices, command_.gpu}};
    constexpr const char* limit = "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT";
    if (const std::uint64_t mebibytes = plan.tenancy.reserved_bytes >> 20U;
        mebibytes > 0 && std::ranges::count(plan.variables, limit, &Variable::name) == 0) {
        variables.push_back({limit, fmt::format("0={}M", mebibytes)});
    }
    return variables;
}

std::optional<std::string> PrivateMps::on_keeper_ready() {
    if (!keeper_) return std::nullopt;
    const MpsStarted answer =
        keeper_->receive<MpsStarted>().value_or(MpsStarted{.failure = "its daemon has ended"});
    pipe_folder_ = answer.pipe_folder;
    if (!pipe_folder_.empty()) return std::nullopt;
    has_failed_ = true;
    keeper_.reset();
    return answer.failure.empty() ? std::nullopt : std::optional(answer.failure);
}

std::optional<Channel> PrivateMps::release_keeper() {
    pipe_folder_.clear();
    is_in_doubt_ = false;
    return std::exchange(keeper_, std::nullopt);
}

}  // namespace berth::runtime
