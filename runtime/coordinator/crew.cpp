#include "runtime/coordinator/crew.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "runtime/base/overloaded.hpp"

namespace berth {
namespace {

template <typename T>
void add_missing(std::vector<T>& list, const std::vector<T>& more) {
    for (const T& item : more) {
        if (std::ranges::count(list, item) == 0) list.push_back(item);
    }
}

}  // namespace

Crew::Crew(Station& station, Warn warn, RatedWatts rated_watts)
    : station_(&station),
      warn_(std::move(warn)),
      rated_watts_(std::move(rated_watts)),
      inventories_(station.worker_count()),
      members_(station.worker_count()) {}

void Crew::await_all(const std::size_t& count) {
    while (count < members_.size()) std::ignore = listen(never);
}

void Crew::muster(std::optional<int> cpu_slots_per_node, const std::vector<CpuJobs>& cpu_jobs) {
    await_all(greeted_);
    const bool was_asked = cpu_slots_per_node.has_value();
    if (!was_asked && !station_->has_launcher()) {
        cpu_slots_per_node = static_cast<int>(inventories_[coordinator_id].cores.size());
    }
    cluster_ = lay_out_slots(inventories_, cpu_slots_per_node, cpu_jobs);
    ports_ = IdVector<SlotId, int>(cluster_.slots.size());
    warn_of_odd_layouts(was_asked);

    IdVector<WorkerId, Assign> orders = assignments();
    deal_out_meters(orders);
    for (const WorkerId worker : orders.ids()) {
        orders[worker].hello_received = members_[worker].hello_received;
        orders[worker].sent = now();
        station_->send(worker, orders[worker]);
    }
    await_all(ready_);
}

IdVector<WorkerId, Assign> Crew::assignments() const {
    IdVector<WorkerId, Assign> orders(members_.size());
    for (const SlotId id : cluster_.slots.ids()) {
        const Slot& slot = cluster_.slots[id];
        orders[slot.worker].slots.push_back(
            {id, slot.cpus, slot.cores, slot.gpu ? slot.gpu->uuid : ""});
    }
    return orders;
}

void Crew::deal_out_meters(IdVector<WorkerId, Assign>& orders) {
    for (const Slot& slot : cluster_.slots) {
        const WorkerId lead = cluster_.nodes[slot.node].lead;
        add_missing(orders[lead].meters.held_cpus, slot.cpus);
        if (!slot.gpu) continue;
        const std::string& board = slot.gpu->board_uuid;
        const WorkerId reader =
            std::ranges::count(members_[lead].nvml_uuids, board) > 0 ? lead : slot.worker;
        if (!gpu_readers_.try_emplace({slot.node, board}, reader).second) continue;
        orders[reader].meters.nvidia_gpus.push_back(
            {board, rated_watts_ ? rated_watts_(slot.gpu->name) : std::nullopt});
        orders[lead].meters.others_read_gpus |= reader != lead;
    }

    // Any worker can read an AMD GPU's sensors, so the lead has those of all the node's workers.
    std::map<std::string, WorkerId> leads;
    for (const Node& node : cluster_.nodes) leads[node.name] = node.lead;
    for (const WorkerId worker : members_.ids()) {
        const WorkerId lead = leads.at(inventories_[worker].node);
        add_missing(orders[lead].meters.amd_gpus, members_[worker].amd_gpus);
    }
}

Slots Crew::slots_on(const std::string& node, const std::string& board_uuid) const {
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

void Crew::warn_of_odd_layouts(bool cpu_slots_were_asked) {
    IdVector<NodeId, std::size_t> gpus(cluster_.nodes.size());
    for (const Slot& slot : cluster_.slots) gpus[slot.node] += slot.gpu ? 1U : 0U;
    for (const Slot& slot : cluster_.slots) {
        if (slot.gpu && cpu_slots_were_asked) {
            warn(
                "--slots-per-node applies only to nodes without GPUs; narrow the others with "
                "CUDA_VISIBLE_DEVICES");
        }
        if (inventories_[slot.worker].gpus.size() < gpus[slot.node]) {
            warn(
                "the workers of a node see different GPUs, so jobs with several ranks there may "
                "fail; ask the "
                "batch system for GPUs by node (Slurm: --gpus-per-node, not --gpus-per-task)");
        }
    }
}

void Crew::start_meters(Recorder& recorder) {
    recorder_ = &recorder;
    std::size_t first = 0;
    for (const WorkerId worker : members_.ids()) {
        station_->send(worker, StartMeters{id_at<MeterId>(first)});
        first += members_[worker].meter_count;
    }
}

void Crew::read_meters_of(const Slots& slots) {
    std::map<WorkerId, ReadMeters> orders;
    for (const SlotId id : slots) {
        const Slot& slot = cluster_.slots[id];
        orders.try_emplace(cluster_.nodes[slot.node].lead);
        if (!slot.gpu) continue;
        const std::string& board = slot.gpu->board_uuid;
        orders[gpu_readers_.at({slot.node, board})].board_uuids.push_back(board);
    }
    for (const auto& [worker, order] : orders) station_->send(worker, order);
}

void Crew::start_rank(SlotId slot, RankPlan plan, bool uses_port) {
    station_->send(cluster_.slots[slot].worker, StartRank{slot, std::move(plan), uses_port});
}

void Crew::stop_rank(SlotId slot, Seconds grace) {
    station_->send(cluster_.slots[slot].worker, StopRank{slot, grace});
}

std::vector<RankNews> Crew::listen(Time until) {
    std::vector<RankNews> passed_on;
    for (Envelope& envelope : station_->turn(until)) {
        Member& sender = members_[envelope.from];
        std::visit(Overloaded{
                       [&](Hello& hello) {
                           inventories_[envelope.from] = std::move(hello.inventory);
                           sender.nvml_uuids = std::move(hello.nvml_uuids);
                           sender.amd_gpus = std::move(hello.amd_gpus);
                           sender.hello_received = now();
                           ++greeted_;
                       },
                       [&](Ready& ready) {
                           sender.meter_count = ready.meter_count;
                           ++ready_;
                       },
                       [&](PortReserved& reserved) { ports_[reserved.slot] = reserved.port; },
                       [&](Measured& measured) {
                           if (recorder_ == nullptr) return;
                           for (const Row& row : measured.rows) recorder_->add(row);
                       },
                       [&](Warning& warning) { warn(warning.text); },
                       [&](GpuLost& lost) {
                           passed_on.emplace_back(outages_.emplace_back(
                               SlotsOut{slots_on(inventories_[envelope.from].node, lost.board_uuid),
                                        "its GPU was lost"}));
                       },
                       [&](Goodbye& /*goodbye*/) { ++gone_; },
                       [&](Signalled& signalled) {
                           if (stop_request_ && *stop_request_ <= signalled.longest_grace) return;
                           stop_request_ = signalled.longest_grace;
                           passed_on.emplace_back(signalled);
                       },
                       [&](auto& about_a_rank) { passed_on.emplace_back(std::move(about_a_rank)); },
                   },
                   envelope.news);
    }
    if (recorder_ != nullptr) recorder_->flush();
    return passed_on;
}

void Crew::warn(const std::string& text) {
    if (warnings_.insert(text).second) warn_(text);
}

void Crew::dismiss() {
    if (gone_ > 0) return;
    for (const WorkerId worker : members_.ids()) station_->send(worker, Dismiss{});
    await_all(gone_);
    recorder_ = nullptr;
    station_->close();
}

}  // namespace berth
