#include "runtime/workers/worker_pool.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/overloaded.hpp"

namespace berth::runtime {
namespace {

template <typename T>
void add_missing(std::vector<T>& list, const std::vector<T>& more) {
    for (const T& item : more) {
        if (std::ranges::count(list, item) == 0) list.push_back(item);
    }
}

}  // namespace

WorkerPool::WorkerPool(RankLoop& loop, RatedWatts rated_watts)
    : loop_(&loop),
      rated_watts_(std::move(rated_watts)),
      inventories_(loop.worker_count()),
      members_(loop.worker_count()),
      failure_detector_(loop.worker_count()) {
    failure_detector_.excuse(coordinator_id);
    failure_detector_.allow_silences_of(timeouts_to_start * loop.heartbeat_timeout());
}

void WorkerPool::send(WorkerId to, WorkerCommand command) {
    if (members_[to].stage != Stage::lost) loop_->send(to, std::move(command));
}

void WorkerPool::await_all(Stage stage) {
    for (const Member& member : members_) {
        while (member.stage < stage) receive(never);
    }
}

Cluster WorkerPool::await_registration(std::optional<int> cpu_slots_per_node,
                                       const std::vector<CpuJobs>& cpu_jobs) {
    await_all(Stage::greeted);
    if (!losses_.empty()) throw RegistrationError(losses_.begin()->second.reason);
    if (refusal_) throw InputError(*refusal_);
    const bool was_asked = cpu_slots_per_node.has_value();
    if (!was_asked && lone_job_) cpu_slots_per_node = cpu_slots_for(*lone_job_, inventories_);
    if (!cpu_slots_per_node && !loop_->has_launcher()) {
        cpu_slots_per_node = static_cast<int>(inventories_[coordinator_id].cores.size());
    }
    cluster_ = lay_out_slots(inventories_, cpu_slots_per_node, cpu_jobs);
    ports_ = IdVector<SlotId, int>(cluster_.slots.size());
    if (was_asked && cluster_.has_gpus()) {
        warn(
            "--slots-per-node applies only to nodes without GPUs; narrow the others with "
            "CUDA_VISIBLE_DEVICES or ROCR_VISIBLE_DEVICES");
    }

    IdVector<WorkerId, Assign> commands = assignments();
    deal_out_meters(commands);
    for (const WorkerId worker : commands.ids()) {
        commands[worker].hello_received = members_[worker].hello_received;
        commands[worker].sent = now();
        if (members_.size() > 1) commands[worker].heartbeat_timeout = loop_->heartbeat_timeout();
        send(worker, commands[worker]);
    }
    await_all(Stage::ready);
    if (refusal_) throw InputError(*refusal_);
    failure_detector_.allow_silences_of(loop_->heartbeat_timeout());
    return cluster_;
}

IdVector<WorkerId, Assign> WorkerPool::assignments() const {
    IdVector<WorkerId, Assign> commands(members_.size());
    for (const SlotId id : cluster_.slots.ids()) {
        const Slot& slot = cluster_.slots[id];
        commands[slot.worker].slots.push_back(
            {id, slot.cpus, slot.cores, slot.gpu ? slot.gpu->uuid : ""});
    }
    return commands;
}

void WorkerPool::deal_out_meters(IdVector<WorkerId, Assign>& commands) {
    for (const Slot& slot : cluster_.slots) {
        const WorkerId lead = cluster_.nodes[slot.node].lead;
        add_missing(commands[lead].meters.held_cpus, slot.cpus);
        if (!slot.gpu) continue;
        const std::string& board = slot.gpu->board_uuid;
        const WorkerId reader =
            std::ranges::count(members_[lead].board_uuids, board) > 0 ? lead : slot.worker;
        if (!gpu_readers_.try_emplace({slot.node, board}, reader).second) continue;
        commands[reader].meters.gpus.push_back(
            {board, rated_watts_ ? rated_watts_(slot.gpu->name) : std::nullopt});
        commands[lead].meters.note_gpu(*slot.gpu, reader == lead);
    }
}

Slots WorkerPool::slots_on(const std::string& node, const std::string& board_uuid) const {
    Slots slots;
    for (const SlotId id : cluster_.slots.ids()) {
        const Slot& slot = cluster_.slots[id];
        if (slot.gpu && slot.gpu->board_uuid == board_uuid &&
            cluster_.nodes[slot.node].name == node) {
            slots.push_back(id);
        }
    }
    return slots;
}

std::vector<std::string> WorkerPool::workers_that_miss(const FindNonce& nonce) {
    for (const WorkerId worker : members_.ids()) send(worker, nonce);
    std::vector<std::string> names;
    for (const WorkerId worker : members_.ids()) {
        const Member& member = members_[worker];
        while (!member.found_nonce && member.stage != Stage::lost) receive(never);
        if (!member.found_nonce.value_or(true)) names.push_back(name_of(worker));
    }
    return names;
}

std::size_t WorkerPool::end_leftovers(const Trail& trail) {
    for (const Node& node : cluster_.nodes) {
        members_[node.lead].is_sweeping = true;
        send(node.lead, EndLeftovers{node.lead, trail});
    }
    for (const Member& member : members_) {
        while (member.is_sweeping && member.stage != Stage::lost) receive(never);
    }
    return leftovers_ended_;
}

void WorkerPool::start_meters() {
    std::size_t first = 0;
    for (const WorkerId worker : members_.ids()) {
        send(worker, StartMeters{id_at<MeterId>(first)});
        first += members_[worker].meter_count;
    }
    // A job that began before a slow GPU's first reading would go without that energy.
    for (const Member& member : members_) {
        while (!member.has_measured && member.stage != Stage::lost) receive(never);
    }
}

void WorkerPool::read_meters_of(const Slots& slots) {
    std::map<WorkerId, ReadMeters> commands;
    for (const SlotId id : slots) {
        const Slot& slot = cluster_.slots[id];
        commands.try_emplace(cluster_.nodes[slot.node].lead);
        if (!slot.gpu) continue;
        const std::string& board = slot.gpu->board_uuid;
        commands[gpu_readers_.at({slot.node, board})].board_uuids.push_back(board);
    }
    for (const auto& [worker, command] : commands) {
        // Meters are hurried ten times a second at most. Of a burst's edges, the first has them
        // read at once and the second as soon as they may be again, which covers the rest.
        constexpr Seconds burst = 0.05;
        auto& [last, before_last] = members_[worker].hurried_at;
        if (command.board_uuids.empty() && now() < before_last + burst) continue;
        before_last = std::exchange(last, now());
        send(worker, command);
    }
}

int WorkerPool::port_of(SlotId slot) {
    const Member& owner = members_[cluster_.slots[slot].worker];
    while (ports_[slot] == 0 && owner.stage == Stage::ready) receive(never);
    return ports_[slot];
}

void WorkerPool::start(TaskId task, TaskSpec spec) {
    if (spec.uses_port) ports_[spec.slot] = 0;
    const WorkerId worker = cluster_.slots[spec.slot].worker;
    tasks_[task] = {worker, spec.plan.log_stem};
    if (console_ != nullptr) console_->on_start(task, spec);
    send(worker, StartTask{task, std::move(spec)});
}

void WorkerPool::stop(TaskId task, Seconds grace) {
    if (const auto running = tasks_.find(task); running != tasks_.end()) {
        send(running->second.worker, StopTask{task, grace});
    }
}

std::vector<WorkerEvent> WorkerPool::poll(Time until) {
    if (!is_shut_down_) receive(events_.empty() ? until : now());
    return std::exchange(events_, {});
}

void WorkerPool::receive(Time until) {
    pass_on_console_commands();
    const std::array wakes_for{wakes_for_,
                               console_ != nullptr ? console_->to_poll() : pollfd{-1, 0, 0}};
    for (auto& [from, message] : loop_->turn(until, wakes_for)) {
        if (members_[from].stage != Stage::lost) on(from, message);
    }
    for (const WorkerId silent : failure_detector_.overdue()) give_up(silent, "fell silent");
    end_lost_tasks();
}

void WorkerPool::pass_on_console_commands() {
    if (console_ == nullptr) return;
    for (FromConsole& command : console_->take_commands()) {
        if (const auto running = tasks_.find(command.task); running != tasks_.end()) {
            send(running->second.worker, std::move(command));
        }
    }
}

void WorkerPool::end_task(TaskEnded ended) {
    if (console_ != nullptr) console_->on_end(ended.task);
    events_.emplace_back(std::move(ended));
}

void WorkerPool::on(WorkerId from, WorkerMessage& message) {
    Member& sender = members_[from];
    failure_detector_.note_life(from);
    std::visit(
        Overloaded{
            [&](Hello& hello) {
                inventories_[from] = std::move(hello.inventory);
                sender.board_uuids = std::move(hello.board_uuids);
                sender.hello_received = now();
                sender.stage = Stage::greeted;
            },
            [&](Ready& ready) {
                sender.meter_count = ready.meter_count;
                sender.stage = Stage::ready;
            },
            [&](PortReserved& reserved) { ports_[reserved.slot] = reserved.port; },
            [&](Measured& measured) {
                sender.has_measured = true;
                for (const record::Row& row : measured.rows) meter_gaps_.note(from, row, now());
                events_.emplace_back(std::move(measured));
            },
            [&](RunRefused& refusal) {
                const std::string& node = inventories_[from].node;
                if (!refusal_) refusal_ = (node.empty() ? "" : node + ": ") + refusal.text;
            },
            [&](NonceSought& sought) { sender.found_nonce = sought.was_found; },
            [](Beat& /*sign of life*/) {},
            [&](GpuLost& lost) {
                take_out({slots_on(inventories_[from].node, lost.board_uuid), "its GPU was lost"});
            },
            [&](SpawnerLost& /*lost*/) {
                take_out({slots_of(from), "the spawner of " + name_of(from) + " was killed", true});
            },
            [&](Unreachable& /*unreachable*/) { give_up(from, "died or is out of reach"); },
            [&](Goodbye& /*goodbye*/) {
                sender.stage = Stage::gone;
                failure_detector_.excuse(from);
            },
            [&](LeftoversEnded& ended) { on(from, ended); },
            [&](Signalled& signalled) {
                is_stopping_ = true;
                events_.emplace_back(signalled);
            },
            [&](TaskEnded& ended) {
                tasks_.erase(ended.task);
                end_task(std::move(ended));
            },
            [&](ToConsole& news) { console_->on(news.task, std::move(news.event)); },
            [&](auto& event) { events_.emplace_back(std::move(event)); },
        },
        message);
}

void WorkerPool::on(WorkerId from, const LeftoversEnded& ended) {
    if (ended.stuck > 0) {
        warn(fmt::format("{}: {} of those left over will not end, and may hold a GPU's memory",
                         inventories_[from].node, ended.stuck));
    }
    if (ended.owner == from) {
        leftovers_ended_ += ended.killed;
        members_[from].is_sweeping = false;
    } else {
        losses_.at(ended.owner).tasks_gone_at = now();
    }
}

void WorkerPool::take_out(SlotsOut outage) {
    is_stopping_ |= outage.ends_the_run;
    events_.emplace_back(std::move(outage));
}

void WorkerPool::shut_down() {
    if (std::exchange(is_shut_down_, true)) return;
    for (const WorkerId worker : members_.ids()) send(worker, ShutDown{});
    await_all(Stage::gone);
    fill_meter_gaps(0);
}

}  // namespace berth::runtime
