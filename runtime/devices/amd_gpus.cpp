// AMD's GPUs. They are metered by their power: their energy counter has been known never to move.
#include <algorithm>
#include <cstdlib>
#include <map>
#include <numeric>

#include <fmt/format.h>

#include "base/text.hpp"
#include "runtime/devices/amd_cards.hpp"
#include "runtime/devices/gpu_backend.hpp"
#include "runtime/devices/sysfs.hpp"
#include "runtime/devices/visible_gpus.hpp"

namespace berth::runtime {
namespace {

/// The lists that choose among the GPUs, in the order in which they apply: ROCm's runtime has one,
/// and HIP then numbers what that leaves. HIP obeys CUDA's variable where its own is empty.
std::vector<DeviceList> lists_for_amd(const GpuSearch& search) {
    const auto list_in = [&](const char* name) { return DeviceList::in(search.environment, name); };
    const std::optional<DeviceList> rocr = list_in(rocr_devices);
    const std::optional<DeviceList> cuda = list_in(cuda_devices);
    const DeviceList none;

    // Unless the vendor is configured, Slurm writes one list into the variables of both.
    const bool is_from_slurm = search.environment.contains("SLURM_JOB_ID");
    const bool is_nvidias = search.has_other_vendors && cuda;
    if (is_nvidias && rocr && is_from_slurm && rocr->value == cuda->value) return {none};

    std::vector<DeviceList> lists;
    if (rocr) lists.push_back(*rocr);
    bool hides_all = false;
    for (const char* name : {hip_devices, cuda_devices, opencl_devices}) {
        const std::optional<DeviceList> list = list_in(name);
        if (!list) continue;
        if (list->value.empty() || (is_nvidias && list->variable == cuda_devices)) {
            hides_all = true;
            continue;
        }
        // A copy of ROCm's list names the same GPUs, though HIP would apply it a second time.
        if (!rocr || list->value != rocr->value) lists.push_back(*list);
        break;
    }
    if (lists.empty() && hides_all) return {none};
    return lists;
}

/// The indices in `agents` that the lists choose, ascending.
std::vector<std::size_t> chosen_by(const std::vector<DeviceList>& lists,
                                   const std::vector<AmdAgent>& agents) {
    std::vector<std::size_t> places(agents.size());
    std::iota(places.begin(), places.end(), 0);
    for (const DeviceList& list : lists) {
        if (places.empty()) break;
        std::vector<std::string> ids(places.size());
        std::ranges::transform(places, ids.begin(), [&](std::size_t place) {
            return "GPU-" + text_in(agents[place].card.device / "unique_id");
        });
        std::vector<std::size_t> kept;
        for (const std::string& entry : list.entries) {
            const std::size_t place = places[list.place_of(entry, ids)];
            if (std::ranges::count(kept, place) == 0) kept.push_back(place);
        }
        places = std::move(kept);
    }
    std::ranges::sort(places);
    return places;
}

std::uint64_t pci_number(const std::string& address) {
    std::vector<std::string_view> parts = split(address, ":.");
    parts.resize(3);  // the domain, the bus and the device
    std::uint64_t number = 0;
    for (const std::string_view part : parts) {
        number = (number << 8U) | std::strtoull(std::string(part).c_str(), nullptr, 16);
    }
    return number;
}

class AmdGpus final : public GpuBackend {
public:
    [[nodiscard]] std::string driver() const override { return "amdgpu"; }

    GpuSurvey survey(const GpuSearch& search) override {
        GpuSurvey found;
        const std::vector<DeviceList> lists = lists_for_amd(search);
        if (std::ranges::any_of(lists, [](const auto& list) { return list.entries.empty(); })) {
            return found;
        }
        const auto [cards, agents] = read_amd_topology(search.sysfs_root);
        if (agents.empty() && !cards.empty()) {
            found.absence = "/dev/kfd or the render nodes of AMD's GPUs cannot be opened";
        }
        for (const AmdCard& card : cards) {
            if (card.board != card.pci_address) continue;
            found.board_uuids.push_back(card.board);
            boards_[card.board] = {card, card.sensor_scope()};
        }
        for (const AmdAgent& agent : agents) found.reachable.push_back(uuid_of(agent, search));

        for (const std::size_t place : chosen_by(lists, agents)) {
            const AmdAgent& agent = agents[place];
            const AmdCard& card = agent.card;
            const auto dies = std::ranges::count(cards, card.board, &AmdCard::board);
            const auto bytes = number_in(card.device / "mem_info_vram_total").value.value_or(0);
            found.usable.push_back({.uuid = uuid_of(agent, search),
                                    .name = card.name(),
                                    .memory_bytes = static_cast<std::uint64_t>(
                                        static_cast<double>(bytes) * agent.card_share),
                                    .pci_address = pci_number(card.pci_address),
                                    .visible_as = std::to_string(place),
                                    .board_uuid = card.board,
                                    .board_share = agent.card_share / static_cast<double>(dies),
                                    .vendor = GpuVendor::amd,
                                    .sensor_scope = boards_.at(card.board).scope});
            if (agent.partition.empty()) whole_cards_[found.usable.back().uuid] = card.device;
        }

        // A desktop processor's graphics is no place for a job if there is a real GPU.
        const auto is_integrated = [](const Gpu& gpu) {
            return gpu.sensor_scope == SensorScope::with_processor;
        };
        if (lists.empty() &&
            (search.has_other_vendors || !std::ranges::all_of(found.usable, is_integrated))) {
            std::erase_if(found.usable, is_integrated);
        }
        return found;
    }

    [[nodiscard]] std::optional<GpuSensors> sensors_of(const std::string& board_uuid,
                                                       bool gpu_alone) const override {
        const Assignment& board = boards_.at(board_uuid);
        if (gpu_alone && board.scope != SensorScope::gpu) return std::nullopt;
        const AmdCard& card = board.card;
        return GpuSensors{
            .driver = driver(),
            .microwatts = [card] { return card.microwatts(); },
            .limit_microwatts = [card] { return number_in(card.hwmon / "power1_cap"); },
            .busy_percent = [card] { return number_in(card.device / "gpu_busy_percent"); }};
    }

    [[nodiscard]] ReadActivity activity_of(const std::string& uuid) const override {
        const auto card = whole_cards_.find(uuid);
        if (card == whole_cards_.end()) return {};
        return [device = card->second]() -> std::optional<Utilisation> {
            const auto busy = number_in(device / "gpu_busy_percent").value;
            const auto memory = number_in(device / "mem_busy_percent").value;
            if (!busy || !memory) return std::nullopt;
            const auto used = number_in(device / "mem_info_vram_used").value.value_or(0);
            return Utilisation{.busy = static_cast<double>(*busy) / 100,
                               .memory = static_cast<double>(*memory) / 100,
                               .memory_bytes = static_cast<Bytes>(used)};
        };
    }

private:
    struct Assignment {
        AmdCard card;
        SensorScope scope{};
    };

    /// Not every card has a unique id, and its partitions share one.
    static std::string uuid_of(const AmdAgent& agent, const GpuSearch& search) {
        const std::string card = fmt::format("AMD-{}-{}", search.node, agent.card.pci_address);
        return agent.partition.empty() ? card : fmt::format("{}-{:0>3}", card, agent.partition);
    }

    std::map<std::string, Assignment> boards_;
    std::map<std::string, std::filesystem::path> whole_cards_;  ///< By UUID.
};

}  // namespace

std::shared_ptr<GpuBackend> amd_backend() {
    return std::make_shared<AmdGpus>();
}

}  // namespace berth::runtime
