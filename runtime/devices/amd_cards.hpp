// AMD's GPUs as the amdgpu driver shows them in sysfs.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "policies/cluster/cluster.hpp"
#include "runtime/devices/answer.hpp"

namespace berth::runtime {

/// A device on the PCI bus: a GPU, or one die of an MI250.
struct AmdCard {
    std::string pci_address;  ///< As in "0000:c1:00.0".
    std::filesystem::path device;
    std::filesystem::path hwmon;  ///< A virtual function has none.
    std::string board;            ///< The address of the card whose sensor measures this one.

    [[nodiscard]] std::string name() const;
    [[nodiscard]] SensorScope sensor_scope() const;
    [[nodiscard]] Answer microwatts() const;
};

/// What ROCm numbers: a card, or one partition of it.
struct AmdAgent {
    AmdCard card;
    std::string partition;  ///< Empty for a whole card.
    double card_share = 1;
};

struct AmdTopology {
    std::vector<AmdCard> cards;    ///< All the node's cards, in PCI order.
    std::vector<AmdAgent> agents;  ///< The agents that this process may open, in ROCm's order.
};

[[nodiscard]] AmdTopology read_amd_topology(const std::filesystem::path& sysfs_root);

}  // namespace berth::runtime
