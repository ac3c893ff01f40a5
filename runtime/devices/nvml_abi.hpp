// All that berth uses of nvml.h, which is not needed to build. tests/runtime/nvml_abi_test.cpp
// compares each line with the real header.
#pragma once

#include <array>

namespace berth::runtime::nvml_abi {

using Device = struct OpaqueDevice*;
using Sample = struct OpaqueSample*;

inline constexpr int success = 0;
inline constexpr int not_supported = 3;
inline constexpr int no_permission = 4;
inline constexpr int driver_not_loaded = 9;
inline constexpr int function_not_found = 13;
inline constexpr int gpu_is_lost = 15;
inline constexpr int reset_required = 16;
inline constexpr int blocked_by_system = 17;
inline constexpr int no_gpu_found = 28;

inline constexpr int over_nvlink = 2;
inline constexpr int peers_connect = 0;
inline constexpr int compute_is_open = 0;
inline constexpr int compute_is_prohibited = 2;
inline constexpr unsigned mig_is_on = 1;
inline constexpr unsigned longest_text = 96;

inline constexpr unsigned instant_power = 186;
inline constexpr unsigned gpu_scope = 0;
inline constexpr unsigned module_scope = 1;
inline constexpr int holds_double = 0;

inline constexpr unsigned memory_bandwidth = 10;
/// Integer, tensor, FP64, FP32 and FP16.
inline constexpr std::array arithmetic_units{4U, 5U, 11U, 12U, 13U};

struct PciInfo {
    std::array<char, 16> legacy_id;
    unsigned domain, bus, device, device_id, subsystem_id;
    std::array<char, 32> id;
};

struct MemoryInfo {
    unsigned long long total, free, used;
};

struct UtilisationRates {
    unsigned gpu, memory;
};

struct MigAttributes {
    std::array<unsigned, 6> engine_counts;
    unsigned gpu_instance_slices, compute_instance_slices;
    unsigned long long mebibytes;
};

struct ChipToChipMode {
    unsigned is_enabled;
};

struct FieldValue {
    unsigned id, scope;
    long long time, latency;
    int type, status;
    std::array<unsigned, 2> value;  ///< A union, in which any integer starts with its low word.
};

struct MonitorSupport {
    unsigned version = 1;
    unsigned is_supported = 0;
};

struct MonitorMetric {
    unsigned id;
    int status;
    double percent;
    std::array<const char*, 3> names;
};

struct MonitorQuery {
    unsigned version = 1;
    unsigned count = 0;
    Sample earlier = nullptr;
    Sample later = nullptr;
    std::array<MonitorMetric, 1024> metrics{};  ///< The driver's array has grown between releases.
};

/// An NVML function that takes those parameters and returns a status.
template <typename... Parameters>
struct Function {
    const char* symbol;
};

inline constexpr Function<> init{"nvmlInit_v2"};
inline constexpr Function<unsigned*> get_count{"nvmlDeviceGetCount_v2"};
inline constexpr Function<unsigned, Device*> get_by_index{"nvmlDeviceGetHandleByIndex_v2"};
inline constexpr Function<const char*, Device*> get_by_uuid{"nvmlDeviceGetHandleByUUID"};
inline constexpr Function<Device, char*, unsigned> get_uuid{"nvmlDeviceGetUUID"};
inline constexpr Function<Device, char*, unsigned> get_name{"nvmlDeviceGetName"};
inline constexpr Function<Device, PciInfo*> get_pci_info{"nvmlDeviceGetPciInfo_v3"};
inline constexpr Function<Device, MemoryInfo*> get_memory{"nvmlDeviceGetMemoryInfo"};
inline constexpr Function<Device, int*> get_compute_mode{"nvmlDeviceGetComputeMode"};
inline constexpr Function<Device, int*, int*> get_capability{"nvmlDeviceGetCudaComputeCapability"};
inline constexpr Function<Device, ChipToChipMode*> get_chip_to_chip{"nvmlDeviceGetC2cModeInfoV"};
inline constexpr Function<Device, Device, int, int*> get_peer_status{"nvmlDeviceGetP2PStatus"};

inline constexpr Function<Device, unsigned*, unsigned*> get_mig_mode{"nvmlDeviceGetMigMode"};
inline constexpr Function<Device, unsigned*> get_most_slices{"nvmlDeviceGetMaxMigDeviceCount"};
inline constexpr Function<Device, unsigned, Device*> get_mig_device{
    "nvmlDeviceGetMigDeviceHandleByIndex"};
inline constexpr Function<Device, Device*> get_mig_parent{
    "nvmlDeviceGetDeviceHandleFromMigDeviceHandle"};
inline constexpr Function<Device, MigAttributes*> get_mig_attributes{"nvmlDeviceGetAttributes_v2"};

inline constexpr Function<Device, unsigned long long*> get_energy{
    "nvmlDeviceGetTotalEnergyConsumption"};
inline constexpr Function<Device, unsigned*> get_power{"nvmlDeviceGetPowerUsage"};
inline constexpr Function<Device, int, FieldValue*> get_fields{"nvmlDeviceGetFieldValues"};
inline constexpr Function<Device, unsigned*> get_limit{"nvmlDeviceGetEnforcedPowerLimit"};
inline constexpr Function<Device, unsigned*> get_default_limit{
    "nvmlDeviceGetPowerManagementDefaultLimit"};
inline constexpr Function<Device, UtilisationRates*> get_use{"nvmlDeviceGetUtilizationRates"};

inline constexpr Function<Device, MonitorSupport*> get_monitor_support{"nvmlGpmQueryDeviceSupport"};
inline constexpr Function<Sample*> allocate_sample{"nvmlGpmSampleAlloc"};
inline constexpr Function<Device, Sample> take_sample{"nvmlGpmSampleGet"};
inline constexpr Function<MonitorQuery*> get_metrics{"nvmlGpmMetricsGet"};

}  // namespace berth::runtime::nvml_abi
