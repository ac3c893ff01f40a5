#include "runtime/devices/hardware.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include <fmt/format.h>

#include "policies/cluster/profile.hpp"
#include "runtime/base/text.hpp"
#include "runtime/devices/topology.hpp"
#include "runtime/devices/visible_gpus.hpp"

namespace berth {
namespace {

/// mpirun binds each rank to one core or socket unless told otherwise, which would leave the jobs
/// a fraction of the allocation. A set of cores that the user named is kept.
bool is_bound_by_default(const Environment& environment) {
    constexpr std::array chosen_by_user{"OMPI_MCA_hwloc_base_cpu_set",
                                        "OMPI_MCA_hwloc_base_cpu_list",
                                        "OMPI_MCA_rmaps_rank_file_path", "OMPI_MCA_orte_rankfile"};
    return environment.contains("OMPI_COMM_WORLD_SIZE") &&
           std::ranges::none_of(chosen_by_user,
                                [&](const char* name) { return environment.contains(name); });
}

std::vector<Gpu> allowed_gpus(const Nvml& nvml, const std::vector<Gpu>& all,
                              const Environment& environment, std::vector<std::string>& warnings) {
    const auto list = lookup(environment, "CUDA_VISIBLE_DEVICES");
    if (!list) return all;

    const bool mixed =
        std::ranges::any_of(all, [&](const Gpu& gpu) { return gpu.name != all[0].name; });
    if (mixed && list->find_first_of("0123456789") == 0 &&
        lookup(environment, "CUDA_DEVICE_ORDER") != "PCI_BUS_ID") {
        warnings.emplace_back(
            "the GPUs are of several models, and CUDA_VISIBLE_DEVICES is read in PCI order, as "
            "nvidia-smi counts; set CUDA_DEVICE_ORDER=PCI_BUS_ID to confirm that, or list UUIDs");
    }
    return visible_gpus(*list, all, [&](const std::string& uuid) { return nvml.mig_device(uuid); });
}

/// A GPU in MIG mode runs nothing as a whole, so its MIG devices take its place.
std::vector<Gpu> with_mig_devices(const Nvml& nvml, const std::vector<Gpu>& gpus,
                                  std::vector<std::string>& warnings) {
    std::vector<Gpu> devices;
    bool any_is_cut = false;
    for (const Gpu& gpu : gpus) {
        const std::optional<std::vector<Gpu>> slices = nvml.mig_devices_of(gpu.uuid);
        any_is_cut |= slices.has_value();
        if (slices && slices->empty()) {
            warnings.push_back(fmt::format(
                "{} is in MIG mode but has no MIG device, so it is not used; an administrator can "
                "create some with nvidia-smi mig",
                gpu.uuid));
        }
        for (const Gpu& device : slices.value_or(std::vector{gpu})) {
            if (std::ranges::count(devices, device.uuid, &Gpu::uuid) == 0) {
                devices.push_back(device);
            }
        }
    }
    // Beside a GPU in MIG mode, CUDA's indices no longer follow NVML's.
    if (any_is_cut) {
        for (Gpu& device : devices) device.cuda_name = device.uuid;
    }
    return devices;
}

/// Shares go by memory, and MIG devices that are cut from one instance each report all of its.
void fit_shares_to_boards(std::vector<Gpu>& devices) {
    std::map<std::string, double> sums;
    for (const Gpu& device : devices) sums[device.board_uuid] += device.board_share;
    for (Gpu& device : devices) {
        const double excess = std::max(1.0, sums[device.board_uuid]);
        device.board_share /= excess;
        device.limit_watts /= excess;
        device.resting_watts /= excess;
    }
}

/// Slurm gives "top.leaf.node". mpirun may have copied another node's, which is then not used.
std::vector<std::string> switches_from_slurm(const Environment& environment,
                                             const std::string& node) {
    const std::string address = lookup(environment, "SLURM_TOPOLOGY_ADDR").value_or("");
    const std::vector<std::string_view> path = split(address, ".");
    if (path.empty()) return {};
    const std::string named = lower_case(path.back());
    const bool is_own =
        named == short_host_name(node) || (lookup(environment, "SLURMD_NODENAME") == path.back() &&
                                           !environment.contains("OMPI_COMM_WORLD_RANK"));
    return is_own ? std::vector<std::string>(path.rbegin() + 1, path.rend())
                  : std::vector<std::string>{};
}

}  // namespace

std::string host_name() {
    std::array<char, 256> name{};
    gethostname(name.data(), name.size() - 1);
    return name.data();
}

Hardware find_hardware(const Environment& environment) {
    Hardware found{.sysfs_root = lookup(environment, "BERTH_SYSFS_ROOT").value_or("/sys")};
    Inventory& inventory = found.inventory;
    inventory.node = lookup(environment, "BERTH_NODE_NAME").value_or(host_name());

    try {
        // The name without ".1" may be the toolkit's stub, which is only for linking.
        found.nvml =
            Nvml::open(lookup(environment, "BERTH_NVML_LIBRARY").value_or("libnvidia-ml.so.1"));
    } catch (const std::runtime_error& error) {
        found.warnings.push_back(
            fmt::format("{}, so no GPU is used; check nvidia-smi", error.what()));
    }
    if (found.nvml) {
        const std::vector<Gpu> all = found.nvml->gpus();
        for (const Gpu& gpu : all) found.nvml_uuids.push_back(gpu.uuid);
        const std::vector<Gpu> allowed =
            allowed_gpus(*found.nvml, all, environment, found.warnings);
        inventory.gpus = with_mig_devices(*found.nvml, allowed, found.warnings);
        fit_shares_to_boards(inventory.gpus);
    }
    found.amd_gpus = find_amd_gpus(found.sysfs_root, environment);

    const Topology topology(!inventory.gpus.empty());
    if (is_bound_by_default(environment)) topology.adopt_parents_binding();
    inventory.cpu_model = topology.cpu_model();
    inventory.cores = topology.usable_cores();
    inventory.numa_domains = topology.numa_domains();
    inventory.switches = switches_from_slurm(environment, inventory.node);
    for (Gpu& gpu : inventory.gpus) gpu.near_cpus = topology.cpus_near(gpu.pci_address);

    if (environment.contains("OMP_PROC_BIND")) {
        found.warnings.emplace_back(
            "OMP_PROC_BIND is set, which can pin a rank and its data loaders to one core; berth "
            "binds ranks itself, so unset it");
    }
    return found;
}

}  // namespace berth
