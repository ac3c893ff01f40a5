#include "runtime/workers/worker.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "runtime/workers/shared_folder.hpp"
#include "wire/http/http.hpp"

namespace berth::runtime {

Worker::Worker(const Environment& inherited, const Spawner& spawner, Clock& clock, SendMessage send)
    : launches_(inherited),
      spawner_(&spawner),
      clock_(&clock),
      send_(std::move(send)),
      hardware_(find_hardware(inherited)),
      metering_(clock),
      hello_sent_(clock.now()) {
    if (const std::string& refusal = hardware_.gpus.refusal; !refusal.empty()) {
        send_(RunRefused{fmt::format("{}: {}", hardware_.inventory.node, refusal)});
    }
    send_(Hello{hardware_.inventory, hardware_.gpus.board_uuids()});
}

void Worker::execute(WorkerCommand command) {
    std::visit([this](auto& what) { on(what); }, command);
}

bool Worker::serve(Seconds patience, pollfd commands, std::span<const pollfd> others) {
    std::vector<pollfd> sources;
    Time due = metering_.due();
    for (const auto& [id, task] : tasks_) {
        sources.push_back(task.to_poll());
        due = std::min(due, task.due());
    }
    sources.push_back(commands);
    sources.insert(sources.end(), others.begin(), others.end());
    if (watches_spawner_) sources.push_back(spawner_->to_poll());
    wait_for(sources, std::min(patience, due - clock_->now()));

    const bool has_commands = sources[tasks_.size()].revents != 0;
    if (watches_spawner_ && sources.back().revents != 0) {
        watches_spawner_ = false;
        send_(SpawnerLost{});
    }
    auto supervisor = sources.begin();
    for (auto entry = tasks_.begin(); entry != tasks_.end(); ++supervisor) {
        Task& task = entry->second;
        if (supervisor->revents != 0) task.on_supervisor_ready();
        const bool is_over = task.due() <= clock_->now() && task.pass_on_reports();
        if (is_over) slots_.at(task.slot()).idle_supervisor = task.release_supervisor();
        entry = is_over ? tasks_.erase(entry) : std::next(entry);
    }
    if (std::optional<Sample> sample = metering_.serve()) pass_on(std::move(*sample));
    read_gpu_activity();
    advance_sweeps();
    return has_commands;
}

void Worker::advance_sweeps() {
    for (auto entry = sweeps_.begin(); entry != sweeps_.end();) {
        auto& [owner, sweep] = *entry;
        const bool is_done = sweep.due() <= monotonic_seconds() && sweep.advance();
        if (is_done) send_(LeftoversEnded{owner, sweep.killed(), sweep.stuck()});
        entry = is_done ? sweeps_.erase(entry) : std::next(entry);
    }
}

void Worker::on(const Assign& command) {
    agree_on_time(command);
    if (!has_descriptors_for(command.slots.size())) {
        send_(Ready{});
        return;
    }
    for (const AssignedSlot& slot : command.slots) {
        const auto owned = slots_.emplace(slot.id, OwnedSlot{slot}).first;
        send_(PortReserved{slot.id, owned->second.next_port.number()});
        if (const ReadActivity read = hardware_.gpus.activity_of(slot.gpu)) {
            activity_.try_emplace(slot.id, read);
        }
    }
    for (const std::string& warning : hardware_.gpus.warnings) send_(Warning{warning});
    for (std::string& warning : metering_.choose(hardware_, command.meters)) {
        send_(Warning{std::move(warning)});
    }
    send_(Ready{static_cast<std::uint32_t>(metering_.meter_count())});
}

/// The usual soft limit is 1024. Jobs keep that, since they descend from the spawner.
bool Worker::has_descriptors_for(std::size_t slot_count) const {
    constexpr std::size_t per_slot = 4;  // two ports, the supervisor and the report
    constexpr std::size_t spare = 32;
    const auto open = std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
    const std::size_t needed = static_cast<std::size_t>(open) + per_slot * slot_count + spare;
    const std::size_t limit = wire::raise_open_file_limit();
    if (needed <= limit) return true;
    send_(RunRefused{fmt::format(
        "{} need {} open files, but the hard limit is {}; raise it (ulimit -Hn), or share the "
        "slots among more MPI ranks",
        counted(slot_count, "slot"), needed, limit)});
    return false;
}

/// Energy is charged by comparing this node's times with the coordinator's. The offset between the
/// clocks is found as NTP does, and applied only if the messages' delay cannot explain it.
void Worker::agree_on_time(const Assign& command) {
    const Seconds there = command.hello_received - hello_sent_;
    const Seconds back = clock_->now() - command.sent;
    if (there < 0 || back < 0) clock_->advance((there - back) / 2);
}

void Worker::on(const FindNonce& command) {
    send_(NonceSought{finds_nonce(command.file, command.nonce)});
}

void Worker::on(const StartMeters& command) {
    pass_on(metering_.start(command.first));
}

void Worker::on(const ReadMeters& command) {
    metering_.hurry(command.board_uuids);
}

void Worker::on(StartTask& command) {
    OwnedSlot& slot = slots_.at(command.spec.slot);
    // An idle supervisor has nothing to say, so one that is ready has been killed.
    std::optional<Channel> supervisor = std::exchange(slot.idle_supervisor, std::nullopt);
    if (!supervisor || supervisor->is_ready()) supervisor = spawner_->new_supervisor();
    const TaskId task = command.task;
    const bool uses_port = command.spec.uses_port;
    tasks_.try_emplace(task, slot.assigned, std::move(command), launches_, std::move(*supervisor),
                       *clock_, send_);
    if (uses_port) {
        slot.port_in_use = std::exchange(slot.next_port, {});
        send_(PortReserved{slot.assigned.id, slot.next_port.number()});
    }
}

void Worker::on(const StopTask& command) {
    // The task may have ended while the command was on its way.
    if (const auto task = tasks_.find(command.task); task != tasks_.end()) {
        task->second.stop(command.grace);
    }
}

void Worker::on(const FromConsole& command) {
    if (const auto task = tasks_.find(command.task); task != tasks_.end()) {
        task->second.tell(command.command);
    }
}

void Worker::on(const EndLeftovers& command) {
    sweeps_.try_emplace(command.owner, command.trail);
}

void Worker::on(const ShutDown& /*command*/) {
    watches_spawner_ = false;
    for (const auto& [id, task] : tasks_) task.stop(0);
    tasks_.clear();
    end_idle_supervisors();
    pass_on(metering_.finish());
    activity_.clear();
    send_(Goodbye{});
    is_shut_down_ = true;
}

/// Waits a moment for the supervisors, as they may have spare folders to remove from the run's
/// folder.
void Worker::end_idle_supervisors() {
    constexpr Seconds patience = 1;
    const Seconds latest = monotonic_seconds() + patience;
    for (const auto& [id, slot] : slots_) {
        if (slot.idle_supervisor) slot.idle_supervisor->hang_up();
    }
    for (auto& [id, slot] : slots_) {
        if (!slot.idle_supervisor) continue;
        std::array sources{slot.idle_supervisor->to_poll()};
        wait_for(sources, latest - monotonic_seconds());
        slot.idle_supervisor.reset();
    }
}

void Worker::read_gpu_activity() {
    constexpr Seconds period = 1;
    const Time now = clock_->now();
    const bool is_due = activity_due_ <= now;
    if (is_due) activity_due_ = now + period;
    for (auto& [slot, thread] : activity_) {
        const std::optional<Utilisation> use = thread.take().value_or(std::nullopt);
        const auto is_here = [here = slot](const auto& entry) {
            return entry.second.slot() == here;
        };
        if (use && std::ranges::any_of(tasks_, is_here)) {
            send_(GpuUsed{{slot, now, use->busy, use->memory, use->compute.value_or(unknown)}});
        }
        if (is_due) thread.ask();
    }
}

void Worker::pass_on(Sample sample) {
    send_(Measured{std::move(sample.rows)});
    for (std::string& warning : sample.warnings) send_(Warning{std::move(warning)});
    for (std::string& uuid : sample.lost) send_(GpuLost{std::move(uuid)});
}

}  // namespace berth::runtime
