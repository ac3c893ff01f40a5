#include "runtime/devices/hardware.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/text.hpp"
#include "policies/cluster/profile.hpp"
#include "runtime/devices/sysfs.hpp"
#include "runtime/devices/topology.hpp"

namespace berth::runtime {
namespace {

/// Whether a word of Open MPI's command line or settings has to do with a list of cores.
bool names_cores(std::string_view word) {
    constexpr std::array signs{"cpu-set", "cpu-list", "cpu_set",  "cpu_list",
                               "pe-list", "rankfile", "rank_file"};
    const std::string lower = lower_case(word);
    return std::ranges::any_of(
        signs, [&](const char* sign) { return lower.find(sign) != std::string::npos; });
}

/// Open MPI 4 passes the user's choice of cores on in the environment. Open MPI 5 does not, so it
/// is read from the options of mpirun, which is the parent of the workers on its own node.
bool user_chose_cores(const Environment& environment) {
    for (const auto& [name, value] : environment) {
        const bool is_setting = name.starts_with("OMPI_MCA_") || name.starts_with("PRTE_MCA_");
        if (is_setting &&
            (names_cores(name) || (name.ends_with("_policy") && names_cores(value)))) {
            return true;
        }
    }
    const std::string command = text_in("/proc/" + std::to_string(getppid()) + "/cmdline");
    bool follows_setting = false;
    for (const std::string_view word : split(command, std::string_view("\0", 1))) {
        if (word == program_invocation_name) break;  // the rest is berth's own, or a job's
        if ((word.starts_with('-') || follows_setting) && names_cores(word)) return true;
        follows_setting =
            word.ends_with("-map-by") || word.ends_with("mca") || word.ends_with("_policy");
    }
    return false;
}

/// mpirun binds each rank to one core or socket by default, which would leave the jobs
/// a fraction of the allocation. A set of cores that the user named is kept.
void undo_default_binding(const Environment& environment, const Topology& topology,
                          Inventory& inventory) {
    if (!environment.contains("OMPI_COMM_WORLD_SIZE")) return;
    inventory.knows_binding_is_chosen = user_chose_cores(environment);
    if (inventory.knows_binding_is_chosen) return;
    inventory.bound_cores = topology.usable_cores();
    topology.adopt_parents_binding();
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

Hardware find_hardware(const Environment& environment) {
    Hardware found{.sysfs_root = lookup(environment, "BERTH_SYSFS_ROOT").value_or("/sys")};
    Inventory& inventory = found.inventory;
    inventory.node = lookup(environment, "BERTH_NODE_NAME").value_or(host_name());

    found.gpus = find_gpus({environment, found.sysfs_root, inventory.node});
    inventory.gpus = found.gpus.usable;
    inventory.reachable_gpus = found.gpus.reachable;
    found.memory = find_memory_limits(environment, found.sysfs_root);
    inventory.ram_bytes = found.memory.usable();

    const Topology topology(!inventory.gpus.empty());
    undo_default_binding(environment, topology, inventory);
    inventory.cpu_model = topology.cpu_model();
    inventory.cores = topology.usable_cores();
    inventory.numa_domains = topology.numa_domains();
    inventory.switches = switches_from_slurm(environment, inventory.node);
    for (Gpu& gpu : inventory.gpus) gpu.near_cpus = topology.cpus_near(gpu.pci_address);
    return found;
}

}  // namespace berth::runtime
