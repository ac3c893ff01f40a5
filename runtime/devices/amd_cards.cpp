#include "runtime/devices/amd_cards.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include <fmt/format.h>

#include "base/text.hpp"
#include "runtime/devices/sysfs.hpp"

namespace berth::runtime {
namespace {

/// The model's name, from the PCI device id; empty for a card that is not an Instinct.
std::string_view model_of(const AmdCard& card) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 7> models{
        {{"0x738c", "MI100"},
         {"0x7408", "MI250X"},
         {"0x740c", "MI250"},  // and some MI250X
         {"0x740f", "MI210"},
         {"0x74a0", "MI300A"},
         {"0x74a1", "MI300X"},
         {"0x74a5", "MI325X"}}};
    const std::string id = text_in(card.device / "device");
    for (const auto& [its_id, model] : models) {
        if (its_id == id) return model;
    }
    return {};
}

std::vector<AmdCard> find_cards(const std::filesystem::path& sysfs_root) {
    std::vector<AmdCard> cards;
    for (const auto& entry : entries_of(sysfs_root / "class/drm", "card")) {
        if (is_among('-', entry.filename().string())) continue;  // a connector, as in card0-DP-1
        std::error_code absent;
        const std::filesystem::path device = canonical(entry / "device", absent);
        if (absent) continue;
        for (const auto& hwmon : entries_of(device / "hwmon", "hwmon")) {
            if (text_in(hwmon / "name") != "amdgpu") continue;
            cards.push_back({device.filename(), device, hwmon, device.filename()});
            break;
        }
    }
    std::ranges::sort(cards, {}, &AmdCard::pci_address);
    return cards;
}

/// The first die of an MI250 reports the power of both, and the second reports nothing.
void pair_dies(std::vector<AmdCard>& cards) {
    const AmdCard* first_die = nullptr;
    for (AmdCard& card : cards) {
        const bool is_die = model_of(card).starts_with("MI250");
        const bool is_second = is_die && first_die != nullptr && !card.microwatts().value;
        if (is_second) card.board = first_die->board;
        first_die = is_die && !is_second ? &card : nullptr;
    }
}

/// ROCm leaves out a GPU whose render node it cannot open, as in a container that was not given
/// it. A sysfs tree with no /dev beside it gives no evidence either way.
bool may_open(const std::filesystem::path& sysfs_root, const std::string& device) {
    const std::filesystem::path folder = sysfs_root.parent_path() / "dev";
    if (sysfs_root.filename() != "sys" || access(folder.c_str(), F_OK) != 0) return true;
    return access((folder / device).c_str(), R_OK | W_OK) == 0;
}

/// The start of a compute node's PCI address: all but the function, which numbers its partitions.
/// Nothing for a processor, or for a GPU that is kept from this process. A control group that does
/// that makes the properties unreadable.
std::optional<std::string> address_of_node(const std::filesystem::path& sysfs_root,
                                           const std::filesystem::path& node) {
    const std::string text = text_in(node / "properties");
    const std::vector<std::string_view> words = split(text);
    const auto property = [&](std::string_view name) {
        const auto word = std::ranges::find(words, name);
        return words.end() - word >= 2 ? to_integer(word[1]).value_or(0) : 0;
    };
    if (property("simd_count") == 0 ||
        !may_open(sysfs_root, fmt::format("dri/renderD{}", property("drm_render_minor")))) {
        return std::nullopt;
    }
    const auto location = static_cast<unsigned>(property("location_id"));
    return fmt::format("{:04x}:{:02x}:{:02x}.", property("domain"), location >> 8U,
                       (location >> 3U) & 0x1FU);
}

/// `seen` of the card's partitions are open to this process; the others may be someone else's.
std::ptrdiff_t partition_count(const AmdCard& card, std::ptrdiff_t seen) {
    const std::map<std::string, std::ptrdiff_t> counts{
        {"DPX", 2}, {"TPX", 3}, {"QPX", 4}, {"CPX", model_of(card) == "MI300A" ? 6 : 8}};
    const auto mode = counts.find(text_in(card.device / "current_compute_partition"));
    return mode != counts.end() ? std::max(seen, mode->second) : seen;
}

}  // namespace

std::string AmdCard::name() const {
    const std::string_view model = model_of(*this);
    std::string product = on_one_line(text_in(device / "product_name"));
    if (product.empty()) return model.empty() ? "AMD GPU" : fmt::format("AMD Instinct {}", model);
    if (product.find(model) == std::string::npos) product += fmt::format(" ({})", model);
    return names_device("AMD", product) ? product : "AMD " + product;
}

/// Only an APU has a north bridge, and the MI300A is the one that does not show it.
SensorScope AmdCard::sensor_scope() const {
    if (model_of(*this) == "MI300A") return SensorScope::with_processor_and_memory;
    return text_in(hwmon / "in1_label") == "vddnb" ? SensorScope::with_processor : SensorScope::gpu;
}

Answer AmdCard::microwatts() const {
    Answer power = number_in(hwmon / "power1_average");
    if (power.value.value_or(0) <= 0) power = number_in(hwmon / "power1_input");
    if (power.value.value_or(0) > 0) return power;
    return {.failure = fmt::format("the sensors in {} give no power", hwmon.string())};
}

AmdTopology read_amd_topology(const std::filesystem::path& sysfs_root) {
    AmdTopology topology{find_cards(sysfs_root)};
    auto& [cards, agents] = topology;
    pair_dies(cards);

    const auto nodes = entries_of(sysfs_root / "class/kfd/kfd/topology/nodes", "");
    if (!may_open(sysfs_root, "kfd")) return topology;
    if (nodes.empty()) {
        for (const AmdCard& card : cards) agents.push_back({card});
    }
    for (const auto& node : nodes) {
        const std::optional<std::string> start = address_of_node(sysfs_root, node);
        if (!start) continue;
        auto card = std::ranges::find_if(
            cards, [&](const AmdCard& known) { return known.pci_address.starts_with(*start); });
        if (card == cards.end()) {
            const std::string address = *start + "0";
            const std::filesystem::path device = sysfs_root / "bus/pci/devices" / address;
            card = cards.insert(card, {address, device, device / "hwmon", address});
        }
        agents.push_back({*card, node.filename()});
    }
    for (AmdAgent& agent : agents) {
        const auto count =
            partition_count(agent.card, std::ranges::count_if(agents, [&](const AmdAgent& other) {
                                return other.card.pci_address == agent.card.pci_address;
                            }));
        agent.card_share = 1 / static_cast<double>(count);
        if (count == 1) agent.partition.clear();
    }
    return topology;
}

}  // namespace berth::runtime
