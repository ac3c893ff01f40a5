#include "runtime/devices/nvml.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <stdexcept>

#include <fmt/format.h>

namespace berth {
namespace {

// Status codes and layouts of nvml.h, which is not needed to build.
constexpr int success = 0;
constexpr int not_supported = 3;
constexpr int no_permission = 4;
constexpr int driver_not_loaded = 9;

constexpr int no_gpu_found = 28;
constexpr int over_nvlink = 2;

struct PciInfo {
    std::array<char, 16> legacy_id;
    unsigned domain, bus, device, device_id, subsystem_id;
    std::array<char, 32> id;
};
static_assert(sizeof(PciInfo) == 68);

struct MemoryInfo {
    unsigned long long total, free, used;
};
static_assert(sizeof(MemoryInfo) == 24);

}  // namespace

void* Nvml::function(const char* symbol) const {
    return dlsym(library_, symbol);
}

template <typename Number>
Nvml::Answer Nvml::ask(const char* symbol, Device device) const {
    Number value = 0;
    const int status = call(symbol, device, &value);
    if (status == success) return {.value = value};
    return {.unsupported =
                status == not_supported || status == no_permission || status == function_not_found};
}

std::unique_ptr<Nvml> Nvml::open(const std::string& library) {
    // Never closed: the driver's threads may outlive nvmlShutdown.
    void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) return nullptr;
    std::unique_ptr<Nvml> nvml(new Nvml(handle));
    const int status = nvml->call("nvmlInit_v2");
    if (status == success) return nvml;
    if (status == driver_not_loaded || status == no_gpu_found) return nullptr;
    const auto words = reinterpret_cast<const char* (*)(int)>(dlsym(handle, "nvmlErrorString"));
    throw std::runtime_error(fmt::format("nvmlInit_v2 failed with code {} ({})", status,
                                         words != nullptr ? words(status) : "unknown"));
}

Nvml::~Nvml() {
    call("nvmlShutdown");
}

std::string Nvml::text(const char* symbol, Device device) const {
    constexpr unsigned longest = 96;
    std::array<char, longest + 1> buffer{};
    return call(symbol, device, buffer.data(), longest) == success ? buffer.data() : "";
}

std::vector<Nvml::Device> Nvml::devices() const {
    unsigned count = 0;
    call("nvmlDeviceGetCount_v2", &count);
    std::vector<Device> found;
    for (unsigned index = 0; index < count; ++index) {
        Device device = nullptr;
        // The count includes GPUs that this user may not open.
        if (call("nvmlDeviceGetHandleByIndex_v2", index, &device) == success) {
            found.push_back(device);
        }
    }
    return found;
}

Gpu Nvml::describe(Device device) const {
    PciInfo pci{};
    MemoryInfo memory{};
    call("nvmlDeviceGetPciInfo_v3", device, &pci);
    call("nvmlDeviceGetMemoryInfo", device, &memory);
    const std::string uuid = text("nvmlDeviceGetUUID", device);
    return {.uuid = uuid,
            .name = text("nvmlDeviceGetName", device),
            .memory_bytes = memory.total,
            .pci_address = (std::uint64_t{pci.domain} << 16U) | (pci.bus << 8U) | pci.device,
            .board_uuid = uuid};
}

std::vector<Gpu> Nvml::gpus() const {
    std::vector<Gpu> gpus;
    const std::vector<Device> all = devices();
    for (Device device : all) {
        Gpu& gpu = gpus.emplace_back(describe(device));
        for (Device other : all) {
            int status = -1;
            if (other != device &&
                succeeds("nvmlDeviceGetP2PStatus", device, other, over_nvlink, &status) &&
                status == 0) {
                gpu.nvlink_peers.push_back(text("nvmlDeviceGetUUID", other));
            }
        }
    }
    std::ranges::stable_sort(gpus, {}, &Gpu::pci_address);
    for (std::size_t index = 0; index < gpus.size(); ++index) {
        gpus[index].cuda_name = std::to_string(index);
    }
    return gpus;
}

std::optional<Gpu> Nvml::mig_device(const std::string& uuid) const {
    Device slice = nullptr;
    Device parent = nullptr;
    if (call("nvmlDeviceGetHandleByUUID", uuid.c_str(), &slice) != success ||
        call("nvmlDeviceGetDeviceHandleFromMigDeviceHandle", slice, &parent) != success) {
        return std::nullopt;
    }
    const Gpu board = describe(parent);
    Gpu gpu = describe(slice);
    gpu.uuid = gpu.cuda_name = uuid;
    gpu.pci_address = board.pci_address;
    gpu.board_uuid = board.uuid;
    if (board.memory_bytes > 0) {
        gpu.board_share =
            static_cast<double>(gpu.memory_bytes) / static_cast<double>(board.memory_bytes);
    }
    return gpu;
}

Nvml::Device Nvml::find(const std::string& uuid) const {
    for (Device device : devices()) {
        if (text("nvmlDeviceGetUUID", device) == uuid) return device;
    }
    return nullptr;
}

Nvml::Answer Nvml::energy_millijoules(Device device) const {
    return ask<unsigned long long>("nvmlDeviceGetTotalEnergyConsumption", device);
}

Nvml::Answer Nvml::power_milliwatts(Device device) const {
    return ask<unsigned>("nvmlDeviceGetPowerUsage", device);
}

Nvml::Answer Nvml::power_limit_milliwatts(Device device) const {
    const Answer enforced = ask<unsigned>("nvmlDeviceGetEnforcedPowerLimit", device);
    return enforced.value ? enforced
                          : ask<unsigned>("nvmlDeviceGetPowerManagementDefaultLimit", device);
}

}  // namespace berth
