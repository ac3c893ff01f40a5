// NVIDIA's GPUs, through NVML, which knows nothing of CUDA_VISIBLE_DEVICES.
#include <unistd.h>

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/text.hpp"
#include "runtime/devices/gpu_activity.hpp"
#include "runtime/devices/gpu_backend.hpp"
#include "runtime/devices/sysfs.hpp"
#include "runtime/devices/visible_gpus.hpp"

namespace berth::runtime {
namespace {

namespace nv = nvml_abi;

bool is_denied(int status) {
    return status == nv::no_permission || status == nv::blocked_by_system;
}

/// Needs no driver's library, which a container that was given the GPUs' devices may lack.
bool may_open_a_gpu(const std::filesystem::path& sysfs_root) {
    constexpr std::string_view prefix = "nvidia";
    return std::ranges::any_of(
        entries_of(sysfs_root.parent_path() / "dev", prefix),
        [&](const std::filesystem::path& device) {
            return to_integer(device.filename().string().substr(prefix.size())) &&
                   access(device.c_str(), R_OK | W_OK) == 0;
        });
}

/// Slurm numbers GPUs as NVML does.
bool is_in_pci_order(const DeviceList& list, const Environment& environment) {
    if (const auto order = lookup(environment, "CUDA_DEVICE_ORDER")) return order == "PCI_BUS_ID";
    return lookup(environment, "SLURM_STEP_GPUS") == list.value ||
           lookup(environment, "SLURM_JOB_GPUS") == list.value;
}

class NvidiaGpus final : public GpuBackend {
public:
    [[nodiscard]] std::string driver() const override { return "NVML"; }
    [[nodiscard]] std::uint64_t progress() const override { return nvml_->calls_answered(); }

    GpuSurvey survey(const GpuSearch& search) override {
        GpuSurvey found;
        const auto list = DeviceList::in(search.environment, cuda_devices);
        if (list && list->entries.empty()) return found;
        found.absence = start(search);
        if (!found.absence.empty()) return found;

        const std::vector<Gpu> all = whole_gpus(found.set_aside);
        const bool has_gaps = !found.set_aside.empty();
        if (list && has_gaps && std::ranges::any_of(list->entries, is_index)) {
            throw GpuFault(fmt::format("{}, so the indices of {} cannot be trusted; list UUIDs",
                                       found.set_aside.front(), list->text()));
        }
        const std::vector<Gpu> given =
            list && !all.empty() ? listed(*list, all, search.environment) : all;
        bool any_is_cut = false;
        for (const Gpu& gpu : given) any_is_cut |= add_usable(gpu, found);
        // Beside a GPU that is broken or in MIG mode, CUDA's indices no longer follow NVML's.
        if (any_is_cut || has_gaps) {
            for (Gpu& gpu : found.usable) gpu.visible_as = gpu.uuid;
        }
        // Before Volta, the clients of MPS are in one address space.
        constexpr int volta = 7;
        for (const Gpu& gpu : found.usable) {
            if (!gpu.is_mig_device() && !gpu.is_exclusive && capability(gpu).first >= volta) {
                found.fit_for_mps.push_back(gpu.uuid);
            }
        }
        for (const auto& [uuid, board] : boards_) found.board_uuids.push_back(uuid);
        found.reachable = found.board_uuids;
        return found;
    }

    [[nodiscard]] std::optional<GpuSensors> sensors_of(const std::string& board_uuid,
                                                       bool gpu_alone) const override {
        const Assignment& board = boards_.at(board_uuid);
        const unsigned scope = board.is_module && !gpu_alone ? nv::module_scope : nv::gpu_scope;
        const auto bound = [&](auto ask, auto... more) {
            return [=, nvml = nvml_, device = board.device] {
                return ((*nvml).*ask)(device, more...);
            };
        };
        GpuSensors sensors{.driver = driver(),
                           .microwatts = bound(&Nvml::microwatts, scope),
                           .limit_microwatts = bound(&Nvml::limit_microwatts),
                           .busy_percent = bound(&Nvml::busy_percent)};
        if (!board.is_beside_grace || scope == nv::module_scope) {
            sensors.microjoules = bound(&Nvml::microjoules);
        }
        return sensors;
    }

    [[nodiscard]] ReadActivity activity_of(const std::string& uuid) const override {
        const auto board = boards_.find(uuid);
        if (board == boards_.end()) return {};
        return GpuActivity(nvml_, board->second.device);
    }

private:
    struct Assignment {
        Nvml::Device device = nullptr;
        bool is_beside_grace = false;  ///< If so, the energy counter covers more than the GPU.
        bool is_module = false;        ///< The counter covers this GPU, a Grace and its memory.
    };

    static bool is_index(const std::string& entry) { return to_integer(entry).has_value(); }

    /// Why there is no driver; empty if there is one.
    std::string start(const GpuSearch& search) {
        // The name without ".1" may be the toolkit's stub, which is only for linking.
        const std::string complaint = nvml_->open(
            lookup(search.environment, "BERTH_NVML_LIBRARY").value_or("libnvidia-ml.so.1"));
        if (!complaint.empty() && may_open_a_gpu(search.sysfs_root)) reject_driver(complaint);
        if (!complaint.empty()) return "NVML cannot be loaded: " + complaint;
        const int status = nvml_->call(nv::init);
        if (status == nv::success) return "";
        std::string failure = nvml_->failure(nv::init.symbol, status);
        if (status == nv::driver_not_loaded || status == nv::no_gpu_found || is_denied(status)) {
            return failure;
        }
        reject_driver(failure);
    }

    [[noreturn]] static void reject_driver(const std::string& failure) {
        throw GpuFault(fmt::format(
            "NVML does not work ({}); check nvidia-smi there, or set {}=-1 to run without GPUs",
            failure, cuda_devices));
    }

    [[nodiscard]] Gpu describe(Nvml::Device device) const {
        nv::MemoryInfo memory{};
        const bool has_memory = nvml_->succeeds(nv::get_memory, device, &memory);
        return {.uuid = nvml_->text(nv::get_uuid, device),
                .name = nvml_->text(nv::get_name, device),
                .memory_bytes = has_memory ? memory.total : 0};
    }

    [[nodiscard]] int compute_mode(Nvml::Device device) const {
        int mode = 0;
        return nvml_->succeeds(nv::get_compute_mode, device, &mode) ? mode : nv::compute_is_open;
    }

    /// 0.0 if it is not known.
    [[nodiscard]] std::pair<int, int> capability(const Gpu& gpu) const {
        std::pair version(0, 0);
        nvml_->call(nv::get_capability, device_of(gpu), &version.first, &version.second);
        return version;
    }

    Gpu describe_board(Nvml::Device device) {
        Gpu gpu = describe(device);
        if (gpu.uuid.empty()) return gpu;
        nv::PciInfo pci{};
        nvml_->call(nv::get_pci_info, device, &pci);
        gpu.pci_address = (std::uint64_t{pci.domain} << 16U) | (pci.bus << 8U) | pci.device;
        gpu.board_uuid = gpu.uuid;
        gpu.is_exclusive = compute_mode(device) != nv::compute_is_open;

        nv::ChipToChipMode link{};
        const int status = nvml_->call(nv::get_chip_to_chip, device, &link);
        const bool is_beside_grace = status == nv::function_not_found
                                         ? names_device("GH200", gpu.name)
                                         : status == nv::success && link.is_enabled != 0;
        // Two Blackwells can share a Grace, and what each one's counter covers is not published.
        const bool is_module = is_beside_grace && !gpu.name.starts_with("NVIDIA GB");
        if (is_module) gpu.sensor_scope = SensorScope::with_processor_and_memory;
        boards_[gpu.uuid] = {device, is_beside_grace, is_module};
        return gpu;
    }

    /// The GPUs that this process may open, in PCI order, and named by their places in it.
    std::vector<Gpu> whole_gpus(std::vector<std::string>& broken) {
        unsigned count = 0;
        if (const int status = nvml_->call(nv::get_count, &count); status != nv::success) {
            reject_driver(nvml_->failure(nv::get_count.symbol, status));
        }
        std::vector<Gpu> gpus;
        for (unsigned index = 0; index < count; ++index) {
            Nvml::Device device = nullptr;
            const int status = nvml_->call(nv::get_by_index, index, &device);
            // The count includes GPUs that a control group keeps from this process.
            if (is_denied(status)) continue;
            Gpu gpu = status == nv::success ? describe_board(device) : Gpu{};
            if (!gpu.uuid.empty()) {
                gpus.push_back(std::move(gpu));
                continue;
            }
            broken.push_back(fmt::format("GPU {} does not answer ({})", index,
                                         status == nv::success
                                             ? "NVML gives no UUID for it"
                                             : nvml_->failure(nv::get_by_index.symbol, status)));
        }
        std::ranges::stable_sort(gpus, {}, &Gpu::pci_address);
        for (std::size_t index = 0; index < gpus.size(); ++index) {
            gpus[index].visible_as = std::to_string(index);
            gpus[index].nvlink_peers = peers_of(gpus[index], gpus);
        }
        return gpus;
    }

    [[nodiscard]] std::vector<std::string> peers_of(const Gpu& gpu,
                                                    const std::vector<Gpu>& all) const {
        std::vector<std::string> peers;
        for (const Gpu& other : all) {
            int status = -1;
            if (other.uuid != gpu.uuid &&
                nvml_->succeeds(nv::get_peer_status, device_of(gpu), device_of(other),
                                nv::over_nvlink, &status) &&
                status == nv::peers_connect) {
                peers.push_back(other.uuid);
            }
        }
        return peers;
    }

    [[nodiscard]] Nvml::Device device_of(const Gpu& gpu) const {
        return boards_.at(gpu.board_uuid).device;
    }

    std::vector<Gpu> listed(const DeviceList& list, const std::vector<Gpu>& all,
                            const Environment& environment) {
        std::vector<std::string> uuids(all.size());
        std::ranges::transform(all, uuids.begin(), &Gpu::uuid);
        std::vector<Gpu> gpus;
        for (const std::string& entry : list.entries) {
            const std::optional<Gpu> gpu =
                entry.starts_with("MIG-") ? mig_device(entry) : all[list.place_of(entry, uuids)];
            if (!gpu) list.reject(entry, all.size());
            if (std::ranges::count(gpus, gpu->uuid, &Gpu::uuid) == 0) gpus.push_back(*gpu);
        }
        const auto indices = std::ranges::count_if(list.entries, is_index);
        const bool takes_all = gpus.size() == all.size() && indices == std::ssize(list.entries);
        if (indices > 0 && !takes_all && !is_in_pci_order(list, environment) &&
            !is_fastest_first(all)) {
            throw GpuFault(fmt::format(
                "the GPUs are of several models, which CUDA numbers fastest first and nvidia-smi "
                "in PCI order, so {} could mean either; set CUDA_DEVICE_ORDER=PCI_BUS_ID and count "
                "as nvidia-smi does, or list UUIDs",
                list.text()));
        }
        return gpus;
    }

    /// Whether CUDA's default order can only be this one: wherever the model changes, the earlier
    /// has more memory, and is no older and no less powerful.
    [[nodiscard]] bool is_fastest_first(const std::vector<Gpu>& gpus) const {
        const auto limit = [&](const Gpu& gpu) {
            return nvml_->limit_microwatts(device_of(gpu)).value;
        };
        const auto is_in_doubt = [&](const Gpu& earlier, const Gpu& later) {
            return earlier.name != later.name &&
                   (earlier.memory_bytes <= later.memory_bytes ||
                    capability(earlier) < capability(later) || limit(earlier) < limit(later));
        };
        return std::ranges::adjacent_find(gpus, is_in_doubt) == gpus.end();
    }

    /// A GPU in MIG mode runs nothing as a whole, so its MIG devices take its place. Returns
    /// whether it is in that mode.
    bool add_usable(const Gpu& gpu, GpuSurvey& found) {
        const auto add = [&](const Gpu& device) {
            if (std::ranges::count(found.usable, device.uuid, &Gpu::uuid) == 0) {
                found.usable.push_back(device);
            }
        };
        if (gpu.is_mig_device()) {
            add(gpu);
            return false;
        }
        unsigned mig_mode = 0;
        unsigned pending_mode = 0;
        if (nvml_->succeeds(nv::get_mig_mode, device_of(gpu), &mig_mode, &pending_mode) &&
            mig_mode == nv::mig_is_on) {
            const std::vector<Gpu> slices = mig_devices_of(device_of(gpu));
            std::ranges::for_each(slices, add);
            if (slices.empty()) {
                found.set_aside.push_back(
                    gpu.uuid + " is in MIG mode but has no MIG device (nvidia-smi mig makes some)");
            }
            return true;
        }
        if (compute_mode(device_of(gpu)) == nv::compute_is_prohibited) {
            found.set_aside.push_back(
                gpu.uuid + " is in Prohibited compute mode (nvidia-smi -c DEFAULT allows it)");
        } else {
            add(gpu);
        }
        return false;
    }

    [[nodiscard]] unsigned slice_count(Nvml::Device board) const {
        constexpr unsigned usual = 7;
        unsigned count = 0;
        return nvml_->succeeds(nv::get_most_slices, board, &count) && count > 0 ? count : usual;
    }

    std::vector<Gpu> mig_devices_of(Nvml::Device board) {
        std::vector<Gpu> slices;
        for (unsigned index = 0, count = slice_count(board); index < count; ++index) {
            Nvml::Device slice = nullptr;
            if (!nvml_->succeeds(nv::get_mig_device, board, index, &slice)) continue;
            if (auto gpu = mig_device(nvml_->text(nv::get_uuid, slice))) slices.push_back(*gpu);
        }
        return slices;
    }

    std::optional<Gpu> mig_device(const std::string& uuid) {
        Nvml::Device slice = nullptr;
        Nvml::Device parent = nullptr;
        if (!nvml_->succeeds(nv::get_by_uuid, uuid.c_str(), &slice) ||
            !nvml_->succeeds(nv::get_mig_parent, slice, &parent)) {
            return std::nullopt;
        }
        const Gpu board = describe_board(parent);
        if (board.uuid.empty()) return std::nullopt;
        const Gpu own = describe(slice);
        Gpu gpu = board;
        gpu.uuid = gpu.visible_as = uuid;
        gpu.name = own.name;
        gpu.memory_bytes = own.memory_bytes;
        // Only a privileged user can read the memory of a GPU in MIG mode.
        gpu.board_share =
            board.memory_bytes > 0 && own.memory_bytes > 0
                ? static_cast<double>(own.memory_bytes) / static_cast<double>(board.memory_bytes)
                : static_cast<double>(slices_in(slice)) / slice_count(parent);
        return gpu;
    }

    /// A MIG device is a compute instance, which may be only a part of its GPU instance.
    [[nodiscard]] unsigned slices_in(Nvml::Device slice) const {
        nv::MigAttributes its{};
        if (!nvml_->succeeds(nv::get_mig_attributes, slice, &its)) return 1;
        const unsigned of_instance = std::max(its.gpu_instance_slices, 1U);
        return its.compute_instance_slices > 0 ? std::min(its.compute_instance_slices, of_instance)
                                               : of_instance;
    }

    std::shared_ptr<Nvml> nvml_ = std::make_shared<Nvml>();
    std::map<std::string, Assignment> boards_;
};

}  // namespace

std::shared_ptr<GpuBackend> nvidia_backend() {
    return std::make_shared<NvidiaGpus>();
}

}  // namespace berth::runtime
