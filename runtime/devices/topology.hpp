#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "policies/cluster/cluster.hpp"

struct hwloc_topology;

namespace berth::runtime {

/// This node's processors, from hwloc.
class Topology {
public:
    /// Walking the PCI tree takes a while, and only `cpus_near` needs it.
    explicit Topology(bool with_pci);

    [[nodiscard]] std::string cpu_model() const;

    /// The threads that this process may run on, grouped by core.
    [[nodiscard]] std::vector<CpuList> usable_cores() const;

    /// Empty if no device has this address.
    [[nodiscard]] CpuList cpus_near(std::uint64_t pci_address) const;

    /// Lets this process run wherever its parent may.
    void adopt_parents_binding() const;

    /// The hardware threads of each NUMA domain.
    [[nodiscard]] std::vector<CpuList> numa_domains() const;

private:
    std::unique_ptr<hwloc_topology, void (*)(hwloc_topology*)> topology_;
};

}  // namespace berth::runtime
