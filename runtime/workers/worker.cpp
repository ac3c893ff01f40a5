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
      may_start_mps_(!has_mps_of_others(inherited, hardware_.sysfs_root.parent_path())),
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
    for (const OwnedSlot* slot : slots_fit_for_mps_) {
        sources.push_back(slot->mps ? slot->mps->to_poll() : pollfd{-1, 0, 0});
    }
    const std::size_t own_sources = sources.size();
    sources.push_back(commands);
    sources.insert(sources.end(), others.begin(), others.end());
    if (watches_spawner_) sources.push_back(spawner_->to_poll());
    wait_for(sources, std::min(patience, due - clock_->now()));

    const bool has_commands = sources[own_sources].revents != 0;
    if (watches_spawner_ && sources.back().revents != 0) {
        watches_spawner_ = false;
        send_(SpawnerLost{});
    }
    serve_mps(std::span(sources).subspan(tasks_.size(), slots_fit_for_mps_.size()));
    serve_tasks(sources);
    if (std::optional<Sample> sample = metering_.serve()) pass_on(std::move(*sample));
    read_gpu_activity();
    advance_sweeps();
    return has_commands;
}

void Worker::serve_tasks(std::span<const pollfd> supervisors) {
    auto supervisor = supervisors.begin();
    for (auto entry = tasks_.begin(); entry != tasks_.end(); ++supervisor) {
        auto& [id, task] = *entry;
        if (supervisor->revents != 0) task.on_supervisor_ready();
        if (task.due() > clock_->now() || !task.pass_on_reports()) {
            ++entry;
            continue;
        }
        OwnedSlot& slot = slots_.at(task.slot());
        slot.unseat(id, task.release_supervisor());
        if (slot.mps) slot.mps->note_end(id, task.was_killed());
        entry = tasks_.erase(entry);
    }
}

void Worker::serve_mps(std::span<const pollfd> keepers) {
    for (std::size_t i = 0; i < keepers.size(); ++i) {
        OwnedSlot& slot = *slots_fit_for_mps_[i];
        if (keepers[i].revents == 0 || !slot.mps) continue;
        PrivateMps& mps = *slot.mps;
        if (const auto failure = mps.on_keeper_ready()) {
            send_(Warning{fmt::format("{}: MPS cannot be used, so jobs take turns on their GPU: {}",
                                      hardware_.inventory.node, *failure)});
        }
        for (auto& [id, task] : tasks_) {
            if (task.slot() == slot.assigned.id) task.launch(slot.assigned, launches_, &mps);
        }
    }
}

bool Worker::is_full() const {
    return !tasks_.empty() && tasks_.size() == slots_.size() &&
           std::ranges::none_of(
               tasks_, [](const auto& entry) { return entry.second.may_have_neighbours(); });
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
        OwnedSlot& owned = slots_.try_emplace(slot.id, slot).first->second;
        send_(PortReserved{slot.id, owned.next_port()});
        if (may_start_mps_ && std::ranges::count(hardware_.gpus.fit_for_mps, slot.gpu) > 0) {
            owned.mps.emplace(slot, *spawner_);
            slots_fit_for_mps_.push_back(&owned);
        }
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
bool Worker::has_descriptors_for(std::size_t slot_count) {
    constexpr std::size_t per_slot = 4;  // two ports, the supervisor and the report
    constexpr std::size_t spare = 32;
    const auto open = std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd"));
    const std::size_t needed = static_cast<std::size_t>(open) + per_slot * slot_count + spare;
    const std::size_t limit = wire::raise_open_file_limit();
    if (needed <= limit) {
        spare_seats_ = (limit - needed) / per_slot;
        return true;
    }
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

/// A task that would run the worker out of descriptors fails, and the others go on.
bool Worker::finds_seat_for(const StartTask& command, const OwnedSlot& slot) {
    if (slot.has_free_seat()) return true;
    if (spare_seats_ > 0) {
        --spare_seats_;
        return true;
    }
    if (command.spec.uses_port) send_(PortReserved{slot.assigned.id, slot.next_port()});
    send_(TaskEnded{
        command.task,
        {.time = clock_->now(),
         .code = exit_cannot_start,
         .last_errors = "its worker may open too few files to run so many jobs at once; raise the "
                        "hard limit (ulimit -Hn), or give the jobs larger fractions"}});
    return false;
}

void Worker::on(StartTask& command) {
    OwnedSlot& slot = slots_.at(command.spec.slot);
    if (!finds_seat_for(command, slot)) return;
    const TaskId id = command.task;
    const bool uses_port = command.spec.uses_port;
    const PrivateMps* const mps =
        slot.mps && slot.mps->admit(id, command.spec) ? &*slot.mps : nullptr;
    Task& task =
        tasks_.try_emplace(id, std::move(command), slot.seat(id, *spawner_), *clock_, send_)
            .first->second;
    if (mps == nullptr || !mps->is_starting()) task.launch(slot.assigned, launches_, mps);
    if (uses_port) {
        slot.give_port_to(id);
        send_(PortReserved{slot.assigned.id, slot.next_port()});
    }
}

void Worker::on(const StopTask& command) {
    // The task may have ended while the command was on its way.
    if (const auto task = tasks_.find(command.task); task != tasks_.end()) {
        // Only a supervisor can end a task, so one that waits for MPS starts without.
        task->second.launch(slots_.at(task->second.slot()).assigned, launches_, nullptr);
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
    end_idle_helpers();
    pass_on(metering_.finish());
    activity_.clear();
    send_(Goodbye{});
    is_shut_down_ = true;
}

/// Waits a moment for them, as they may have spare folders to remove from the run's folder, or a
/// daemon to end.
void Worker::end_idle_helpers() {
    constexpr Seconds patience = 1;
    const Seconds latest = monotonic_seconds() + patience;
    std::vector<Channel> helpers;
    for (auto& [id, slot] : slots_) {
        std::ranges::move(slot.release_helpers(), std::back_inserter(helpers));
    }
    for (const Channel& helper : helpers) helper.hang_up();
    for (const Channel& helper : helpers) {
        std::array sources{helper.to_poll()};
        wait_for(sources, latest - monotonic_seconds());
    }
}

void Worker::read_gpu_activity() {
    constexpr Seconds period = 1;
    const Time now = clock_->now();
    const bool is_due = activity_due_ <= now;
    if (is_due) activity_due_ = now + period;
    for (auto& [slot, thread] : activity_) {
        const std::optional<Utilisation> use = thread.take().value_or(std::nullopt);
        if (use && slots_.at(slot).has_tasks()) {
            send_(GpuUsed{{slot, now, use->busy, use->memory, use->compute.value_or(unknown),
                           use->memory_bytes > 0 ? use->memory_bytes : unknown}});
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
