#include "runtime/devices/amd_gpus.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "runtime/base/text.hpp"
#include "runtime/devices/sysfs.hpp"

namespace berth {
namespace {

/// Places in the list of cards, in the order in which ROCm numbers them.
using Numbering = std::vector<std::size_t>;

bool is_mi250(const AmdGpu& card) {
    const std::string id = text_in(card.device / "device");
    return id == "0x7408" || id == "0x740c";
}

/// Only an APU has a north bridge, and the MI300A is the one that does not show it.
bool is_apu(const AmdGpu& card) {
    return text_in(card.hwmon / "in1_label") == "vddnb" ||
           text_in(card.device / "device") == "0x74a0";
}

std::vector<AmdGpu> find_cards(const std::filesystem::path& sysfs_root) {
    std::vector<AmdGpu> cards;
    for (const auto& entry : entries_of(sysfs_root / "class/drm", "card")) {
        if (is_among('-', entry.filename().string())) continue;  // a connector, as in card0-DP-1
        std::error_code absent;
        const std::filesystem::path device = canonical(entry / "device", absent);
        if (absent) continue;
        for (const auto& hwmon : entries_of(device / "hwmon", "hwmon")) {
            if (text_in(hwmon / "name") != "amdgpu") continue;
            AmdGpu& card = cards.emplace_back(AmdGpu{device.filename(), device, hwmon});
            card.is_apu = is_apu(card);
            break;
        }
    }
    std::ranges::sort(cards, {}, &AmdGpu::pci_address);
    return cards;
}

/// The start of a compute node's PCI address: all but the function, which numbers its partitions.
/// Nothing for a processor, or for a GPU that a control group keeps from this process.
std::optional<std::string> address_of_node(const std::filesystem::path& node) {
    const std::string text = text_in(node / "properties");
    const std::vector<std::string_view> words = split(text);
    const auto property = [&](std::string_view name) {
        const auto word = std::ranges::find(words, name);
        return words.end() - word >= 2 ? to_integer(word[1]).value_or(0) : 0;
    };
    if (property("simd_count") == 0) return std::nullopt;
    const auto location = static_cast<unsigned>(property("location_id"));
    return fmt::format("{:04x}:{:02x}:{:02x}.", property("domain"), location >> 8U,
                       (location >> 3U) & 0x1FU);
}

/// That of the compute driver's topology or, if there is none, of the PCI bus.
Numbering rocm_numbering(const std::filesystem::path& sysfs_root,
                         const std::vector<AmdGpu>& cards) {
    Numbering numbering;
    const auto nodes = entries_of(sysfs_root / "class/kfd/kfd/topology/nodes", "");
    for (std::size_t card = 0; nodes.empty() && card < cards.size(); ++card) {
        numbering.push_back(card);
    }
    for (const auto& node : nodes) {
        const std::optional<std::string> address = address_of_node(node);
        for (std::size_t card = 0; address && card < cards.size(); ++card) {
            if (cards[card].pci_address.starts_with(*address)) numbering.push_back(card);
        }
    }
    return numbering;
}

/// Each entry is an index, or "GPU-" and a unique id. The first invalid one ends the list.
Numbering narrowed(const Numbering& numbering, std::string_view list,
                   const std::vector<AmdGpu>& cards) {
    Numbering kept;
    for (const std::string_view entry : split(list, ", ")) {
        auto named = std::ranges::find(numbering, lower_case(entry), [&](std::size_t card) {
            return "gpu-" + text_in(cards[card].device / "unique_id");
        });
        const auto index = to_integer(entry);
        if (index && *index >= 0 && *index < std::ssize(numbering)) {
            named = numbering.begin() + *index;
        }
        if (named == numbering.end()) break;
        kept.push_back(*named);
    }
    return kept;
}

/// The first die of an MI250 reports the power of both, and the second reports nothing.
std::vector<AmdGpu> with_dies_paired(const std::vector<AmdGpu>& cards) {
    std::vector<AmdGpu> gpus;
    bool follows_first_die = false;
    for (const AmdGpu& card : cards) {
        const bool is_second_die = follows_first_die && is_mi250(card) && !card.microwatts().value;
        if (is_second_die) {
            gpus.back().is_visible |= card.is_visible;
        } else {
            gpus.push_back(card);
        }
        follows_first_die = !is_second_die && is_mi250(card);
    }
    return gpus;
}

}  // namespace

Answer AmdGpu::microwatts() const {
    Answer power = number_in(hwmon / "power1_average");
    if (power.value.value_or(0) <= 0) power = number_in(hwmon / "power1_input");
    if (power.value.value_or(0) > 0) return power;
    return {.failure = fmt::format("the sensors in {} give no power", hwmon.string())};
}

std::vector<AmdGpu> find_amd_gpus(const std::filesystem::path& sysfs_root,
                                  const Environment& environment) {
    std::vector<AmdGpu> cards = find_cards(sysfs_root);
    Numbering visible = rocm_numbering(sysfs_root, cards);
    for (const char* variable : {"ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"}) {
        if (const auto list = lookup(environment, variable)) {
            visible = narrowed(visible, *list, cards);
        }
    }
    for (const std::size_t card : visible) cards[card].is_visible = true;
    return with_dies_paired(cards);
}

}  // namespace berth
