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
constexpr int gpu_is_lost = 15;
constexpr int reset_required = 16;
constexpr int no_gpu_found = 28;
constexpr int over_nvlink = 2;
constexpr unsigned mig_is_on = 1;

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

double watts_or_zero(const Answer& microwatts) {
    return static_cast<double>(microwatts.value.value_or(0)) / 1e6;
}

}  // namespace

void* Nvml::function(const char* symbol) const {
    return dlsym(library_, symbol);
}

std::string Nvml::failure(const char* symbol, int status) const {
    const auto words = reinterpret_cast<const char* (*)(int)>(function("nvmlErrorString"));
    return fmt::format("{} failed with code {}: {}", symbol, status,
                       words != nullptr ? words(status) : "unknown");
}

template <typename Number>
Answer Nvml::ask(const char* symbol, Device device) const {
    Number value = 0;
    const int status = device != nullptr ? call(symbol, device, &value) : gpu_is_lost;
    if (status == success) return {.value = static_cast<std::int64_t>(value * 1000ULL)};
    if (status == not_supported || status == no_permission || status == function_not_found) {
        return {};
    }
    return {.failure = failure(symbol, status),
            .is_lost = status == gpu_is_lost || status == reset_required};
}

std::unique_ptr<Nvml> Nvml::open(const std::string& library) {
    // Never closed: the driver's threads may outlive nvmlShutdown.
    void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) return nullptr;
    std::unique_ptr<Nvml> nvml(new Nvml(handle));
    const int status = nvml->call("nvmlInit_v2");
    if (status == success) return nvml;
    if (status == driver_not_loaded || status == no_gpu_found) return nullptr;
    throw std::runtime_error(nvml->failure("nvmlInit_v2", status));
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
            .board_uuid = uuid,
            .limit_watts = watts_or_zero(limit_microwatts(device)),
            .resting_watts = watts_or_zero(microwatts(device))};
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
    gpu.limit_watts = board.limit_watts * gpu.board_share;
    gpu.resting_watts = board.resting_watts * gpu.board_share;
    return gpu;
}

std::optional<std::vector<Gpu>> Nvml::mig_devices_of(const std::string& uuid) const {
    Device board = find(uuid);
    unsigned mode = 0;
    unsigned pending_mode = 0;
    if (board == nullptr || !succeeds("nvmlDeviceGetMigMode", board, &mode, &pending_mode) ||
        mode != mig_is_on) {
        return std::nullopt;
    }
    unsigned most = 0;
    call("nvmlDeviceGetMaxMigDeviceCount", board, &most);
    std::vector<Gpu> slices;
    for (unsigned index = 0; index < most; ++index) {
        Device slice = nullptr;
        if (!succeeds("nvmlDeviceGetMigDeviceHandleByIndex", board, index, &slice)) continue;
        if (auto gpu = mig_device(text("nvmlDeviceGetUUID", slice))) slices.push_back(*gpu);
    }
    return slices;
}

Nvml::Device Nvml::find(const std::string& uuid) const {
    for (Device device : devices()) {
        if (text("nvmlDeviceGetUUID", device) == uuid) return device;
    }
    return nullptr;
}

Answer Nvml::microjoules(Device device) const {
    return ask<unsigned long long>("nvmlDeviceGetTotalEnergyConsumption", device);
}

Answer Nvml::microwatts(Device device) const {
    return ask<unsigned>("nvmlDeviceGetPowerUsage", device);
}

Answer Nvml::limit_microwatts(Device device) const {
    Answer enforced = ask<unsigned>("nvmlDeviceGetEnforcedPowerLimit", device);
    if (enforced.value) return enforced;
    return ask<unsigned>("nvmlDeviceGetPowerManagementDefaultLimit", device);
}

Answer Nvml::busy_percent(Device device) const {
    std::array<unsigned, 2> gpu_and_memory{};
    if (device == nullptr ||
        !succeeds("nvmlDeviceGetUtilizationRates", device, gpu_and_memory.data())) {
        return {};
    }
    return {.value = gpu_and_memory.front()};
}

}  // namespace berth
