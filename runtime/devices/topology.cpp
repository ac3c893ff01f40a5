#include "runtime/devices/topology.hpp"

#include <unistd.h>

#include <hwloc.h>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace berth::runtime {
namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;

Bitmap full_bitmap() {
    return {hwloc_bitmap_alloc_full(), hwloc_bitmap_free};
}

CpuList members(hwloc_const_bitmap_t set) {
    CpuList cpus;
    for (int cpu = hwloc_bitmap_first(set); cpu >= 0; cpu = hwloc_bitmap_next(set, cpu)) {
        cpus.push_back(cpu);
    }
    return cpus;
}

hwloc_topology_t new_topology() {
    hwloc_topology_t topology = nullptr;
    if (hwloc_topology_init(&topology) != 0) throw_errno("cannot start hwloc");
    return topology;
}

}  // namespace

Topology::Topology(bool with_pci) : topology_(new_topology(), hwloc_topology_destroy) {
    if (with_pci) {
        // Only the PCI tree: looking for the devices behind it would start OpenCL, CUDA and X11.
        hwloc_topology_set_type_filter(topology_.get(), HWLOC_OBJ_PCI_DEVICE,
                                       HWLOC_TYPE_FILTER_KEEP_ALL);
    }
    if (hwloc_topology_load(topology_.get()) != 0) throw_errno("hwloc cannot read this node");
}

std::string Topology::cpu_model() const {
    hwloc_obj_t package = hwloc_get_obj_by_type(topology_.get(), HWLOC_OBJ_PACKAGE, 0);
    const char* model =
        package != nullptr ? hwloc_obj_get_info_by_name(package, "CPUModel") : nullptr;
    return model != nullptr ? std::string(trim(model)) : "CPU";
}

std::vector<CpuList> Topology::usable_cores() const {
    const Bitmap allowed = full_bitmap();
    hwloc_get_cpubind(topology_.get(), allowed.get(), HWLOC_CPUBIND_THREAD);

    std::vector<CpuList> cores;
    const Bitmap usable = full_bitmap();
    const int depth = hwloc_get_type_or_below_depth(topology_.get(), HWLOC_OBJ_CORE);
    for (hwloc_obj_t core = hwloc_get_obj_by_depth(topology_.get(), depth, 0); core != nullptr;
         core = core->next_cousin) {
        hwloc_bitmap_and(usable.get(), core->cpuset, allowed.get());
        if (hwloc_bitmap_iszero(usable.get()) == 0) cores.push_back(members(usable.get()));
    }
    if (cores.empty()) throw std::runtime_error("hwloc finds no core that this process may use");
    return cores;
}

std::vector<CpuList> Topology::numa_domains() const {
    std::vector<CpuList> domains;
    for (hwloc_obj_t domain = hwloc_get_obj_by_type(topology_.get(), HWLOC_OBJ_NUMANODE, 0);
         domain != nullptr; domain = domain->next_cousin) {
        domains.push_back(members(domain->cpuset));
    }
    return domains;
}

CpuList Topology::cpus_near(std::uint64_t pci_address) const {
    hwloc_obj_t device =
        hwloc_get_pcidev_by_busid(topology_.get(), static_cast<unsigned>(pci_address >> 16U),
                                  (pci_address >> 8U) & 0xFFU, pci_address & 0xFFU, 0);
    if (device == nullptr) return {};
    return members(hwloc_get_non_io_ancestor_obj(topology_.get(), device)->cpuset);
}

void Topology::adopt_parents_binding() const {
    const Bitmap parents = full_bitmap();
    if (hwloc_get_proc_cpubind(topology_.get(), getppid(), parents.get(), HWLOC_CPUBIND_THREAD) ==
        0) {
        hwloc_set_cpubind(topology_.get(), parents.get(), HWLOC_CPUBIND_PROCESS);
    }
}

}  // namespace berth::runtime
