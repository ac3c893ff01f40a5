// berth and its fake each declare NVML's ABI by hand. Here both meet NVIDIA's own header.
#include "runtime/devices/nvml_abi.hpp"

#include <gtest/gtest.h>

#if __has_include(<nvml.h>)
#include <nvml.h>
#endif

// An older header lacks some of what berth uses.
#if defined(nvmlC2cModeInfo_v1) && defined(NVML_POWER_SCOPE_MODULE)
#include <dlfcn.h>

#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <type_traits>

namespace berth::runtime::nvml_abi {
namespace {

/// What berth declares in place of one of the header's types.
template <typename Real>
struct Ours : std::conditional<std::is_enum_v<Real> && sizeof(Real) == sizeof(int), int, Real> {};
template <typename Real>
struct Ours<Real*> : std::add_pointer<typename Ours<Real>::type> {};
template <>
struct Ours<nvmlDevice_t> : std::type_identity<Device> {};
template <>
struct Ours<nvmlGpmSample_t> : std::type_identity<Sample> {};
template <>
struct Ours<nvmlPciInfo_t> : std::type_identity<PciInfo> {};
template <>
struct Ours<nvmlMemory_t> : std::type_identity<MemoryInfo> {};
template <>
struct Ours<nvmlUtilization_t> : std::type_identity<UtilisationRates> {};
template <>
struct Ours<nvmlDeviceAttributes_t> : std::type_identity<MigAttributes> {};
template <>
struct Ours<nvmlC2cModeInfo_v1_t> : std::type_identity<ChipToChipMode> {};
template <>
struct Ours<nvmlFieldValue_t> : std::type_identity<FieldValue> {};
template <>
struct Ours<nvmlGpmSupport_t> : std::type_identity<MonitorSupport> {};
template <>
struct Ours<nvmlGpmMetricsGet_t> : std::type_identity<MonitorQuery> {};

template <typename... Real>
Function<typename Ours<Real>::type...> ours_for(nvmlReturn_t (*)(Real...));

// The header renames old symbols by macros, so the name is compared after they have been applied.
#define NAME_OF(symbol) #symbol
#define EXPECT_FUNCTION(ours, real)                                                            \
    EXPECT_TRUE((std::is_same_v<decltype(ours), const decltype(ours_for(&(real)))>)) << #real; \
    EXPECT_STREQ((ours).symbol, NAME_OF(real))

#define EXPECT_FIELD(Own, own, Real, real)               \
    EXPECT_EQ(offsetof(Own, own), offsetof(Real, real)); \
    EXPECT_EQ(sizeof(Own::own), sizeof(Real::real))

#define FAKE(function) reinterpret_cast<decltype(&(function))>(in_fake(#function))

TEST(NvmlAbi, FunctionsHaveTheHeadersNamesAndParameters) {
    EXPECT_FUNCTION(init, nvmlInit);
    EXPECT_FUNCTION(get_count, nvmlDeviceGetCount);
    EXPECT_FUNCTION(get_by_index, nvmlDeviceGetHandleByIndex);
    EXPECT_FUNCTION(get_by_uuid, nvmlDeviceGetHandleByUUID);
    EXPECT_FUNCTION(get_uuid, nvmlDeviceGetUUID);
    EXPECT_FUNCTION(get_name, nvmlDeviceGetName);
    EXPECT_FUNCTION(get_pci_info, nvmlDeviceGetPciInfo);
    EXPECT_FUNCTION(get_memory, nvmlDeviceGetMemoryInfo);
    EXPECT_FUNCTION(get_compute_mode, nvmlDeviceGetComputeMode);
    EXPECT_FUNCTION(get_capability, nvmlDeviceGetCudaComputeCapability);
    EXPECT_FUNCTION(get_chip_to_chip, nvmlDeviceGetC2cModeInfoV);
    EXPECT_FUNCTION(get_peer_status, nvmlDeviceGetP2PStatus);
    EXPECT_FUNCTION(get_mig_mode, nvmlDeviceGetMigMode);
    EXPECT_FUNCTION(get_most_slices, nvmlDeviceGetMaxMigDeviceCount);
    EXPECT_FUNCTION(get_mig_device, nvmlDeviceGetMigDeviceHandleByIndex);
    EXPECT_FUNCTION(get_mig_parent, nvmlDeviceGetDeviceHandleFromMigDeviceHandle);
    EXPECT_FUNCTION(get_mig_attributes, nvmlDeviceGetAttributes);
    EXPECT_FUNCTION(get_energy, nvmlDeviceGetTotalEnergyConsumption);
    EXPECT_FUNCTION(get_power, nvmlDeviceGetPowerUsage);
    EXPECT_FUNCTION(get_fields, nvmlDeviceGetFieldValues);
    EXPECT_FUNCTION(get_limit, nvmlDeviceGetEnforcedPowerLimit);
    EXPECT_FUNCTION(get_default_limit, nvmlDeviceGetPowerManagementDefaultLimit);
    EXPECT_FUNCTION(get_use, nvmlDeviceGetUtilizationRates);
    EXPECT_FUNCTION(get_monitor_support, nvmlGpmQueryDeviceSupport);
    EXPECT_FUNCTION(allocate_sample, nvmlGpmSampleAlloc);
    EXPECT_FUNCTION(take_sample, nvmlGpmSampleGet);
    EXPECT_FUNCTION(get_metrics, nvmlGpmMetricsGet);
    EXPECT_TRUE((std::is_same_v<decltype(nvmlErrorString), const char*(nvmlReturn_t)>));
    EXPECT_EQ(sizeof(nvmlReturn_t), sizeof(int));
}

TEST(NvmlAbi, ConstantsAreTheHeaders) {
    EXPECT_EQ(success, NVML_SUCCESS);
    EXPECT_EQ(not_supported, NVML_ERROR_NOT_SUPPORTED);
    EXPECT_EQ(no_permission, NVML_ERROR_NO_PERMISSION);
    EXPECT_EQ(driver_not_loaded, NVML_ERROR_DRIVER_NOT_LOADED);
    EXPECT_EQ(function_not_found, NVML_ERROR_FUNCTION_NOT_FOUND);
    EXPECT_EQ(gpu_is_lost, NVML_ERROR_GPU_IS_LOST);
    EXPECT_EQ(reset_required, NVML_ERROR_RESET_REQUIRED);
    EXPECT_EQ(blocked_by_system, NVML_ERROR_OPERATING_SYSTEM);
    EXPECT_EQ(no_gpu_found, NVML_ERROR_GPU_NOT_FOUND);
    EXPECT_EQ(over_nvlink, NVML_P2P_CAPS_INDEX_NVLINK);
    EXPECT_EQ(peers_connect, NVML_P2P_STATUS_OK);
    EXPECT_EQ(compute_is_open, NVML_COMPUTEMODE_DEFAULT);
    EXPECT_EQ(compute_is_prohibited, NVML_COMPUTEMODE_PROHIBITED);
    EXPECT_EQ(mig_is_on, NVML_DEVICE_MIG_ENABLE);
    EXPECT_EQ(longest_text, NVML_DEVICE_UUID_V2_BUFFER_SIZE);
    EXPECT_EQ(longest_text, NVML_DEVICE_NAME_V2_BUFFER_SIZE);
    EXPECT_EQ(instant_power, NVML_FI_DEV_POWER_INSTANT);
    EXPECT_EQ(gpu_scope, NVML_POWER_SCOPE_GPU);
    EXPECT_EQ(module_scope, NVML_POWER_SCOPE_MODULE);
    EXPECT_EQ(holds_double, NVML_VALUE_TYPE_DOUBLE);
    EXPECT_EQ(memory_bandwidth, NVML_GPM_METRIC_DRAM_BW_UTIL);
    const std::array<unsigned, 5> units{NVML_GPM_METRIC_INTEGER_UTIL,
                                        NVML_GPM_METRIC_ANY_TENSOR_UTIL, NVML_GPM_METRIC_FP64_UTIL,
                                        NVML_GPM_METRIC_FP32_UTIL, NVML_GPM_METRIC_FP16_UTIL};
    EXPECT_EQ(arithmetic_units, units);
    EXPECT_EQ(MonitorSupport{}.version, NVML_GPM_SUPPORT_VERSION);
    EXPECT_EQ(MonitorQuery{}.version, NVML_GPM_METRICS_GET_VERSION);
}

TEST(NvmlAbi, StructsHaveTheHeadersLayouts) {
    EXPECT_EQ(sizeof(PciInfo), sizeof(nvmlPciInfo_t));
    EXPECT_FIELD(PciInfo, domain, nvmlPciInfo_t, domain);
    EXPECT_FIELD(PciInfo, bus, nvmlPciInfo_t, bus);
    EXPECT_FIELD(PciInfo, device, nvmlPciInfo_t, device);
    EXPECT_EQ(sizeof(MemoryInfo), sizeof(nvmlMemory_t));
    EXPECT_FIELD(MemoryInfo, total, nvmlMemory_t, total);
    EXPECT_FIELD(MemoryInfo, used, nvmlMemory_t, used);
    EXPECT_EQ(sizeof(UtilisationRates), sizeof(nvmlUtilization_t));
    EXPECT_FIELD(UtilisationRates, gpu, nvmlUtilization_t, gpu);
    EXPECT_FIELD(UtilisationRates, memory, nvmlUtilization_t, memory);
    EXPECT_EQ(sizeof(MigAttributes), sizeof(nvmlDeviceAttributes_t));
    EXPECT_FIELD(MigAttributes, gpu_instance_slices, nvmlDeviceAttributes_t, gpuInstanceSliceCount);
    EXPECT_FIELD(MigAttributes, compute_instance_slices, nvmlDeviceAttributes_t,
                 computeInstanceSliceCount);
    EXPECT_EQ(sizeof(ChipToChipMode), sizeof(nvmlC2cModeInfo_v1_t));
    EXPECT_FIELD(ChipToChipMode, is_enabled, nvmlC2cModeInfo_v1_t, isC2cEnabled);
    EXPECT_EQ(sizeof(FieldValue), sizeof(nvmlFieldValue_t));
    EXPECT_FIELD(FieldValue, id, nvmlFieldValue_t, fieldId);
    EXPECT_FIELD(FieldValue, scope, nvmlFieldValue_t, scopeId);
    EXPECT_FIELD(FieldValue, type, nvmlFieldValue_t, valueType);
    EXPECT_FIELD(FieldValue, status, nvmlFieldValue_t, nvmlReturn);
    EXPECT_FIELD(FieldValue, value, nvmlFieldValue_t, value);
    EXPECT_EQ(sizeof(MonitorSupport), sizeof(nvmlGpmSupport_t));
    EXPECT_FIELD(MonitorSupport, is_supported, nvmlGpmSupport_t, isSupportedDevice);
    EXPECT_EQ(sizeof(MonitorMetric), sizeof(nvmlGpmMetric_t));
    EXPECT_FIELD(MonitorMetric, id, nvmlGpmMetric_t, metricId);
    EXPECT_FIELD(MonitorMetric, status, nvmlGpmMetric_t, nvmlReturn);
    EXPECT_FIELD(MonitorMetric, percent, nvmlGpmMetric_t, value);
    EXPECT_GE(sizeof(MonitorQuery), sizeof(nvmlGpmMetricsGet_t));
    EXPECT_FIELD(MonitorQuery, count, nvmlGpmMetricsGet_t, numMetrics);
    EXPECT_EQ(offsetof(MonitorQuery, earlier), offsetof(nvmlGpmMetricsGet_t, sample1));
    EXPECT_EQ(offsetof(MonitorQuery, later), offsetof(nvmlGpmMetricsGet_t, sample2));
    EXPECT_EQ(offsetof(MonitorQuery, metrics), offsetof(nvmlGpmMetricsGet_t, metrics));
}

void* in_fake(const char* symbol) {
    const auto tests = std::filesystem::read_symlink("/proc/self/exe").parent_path();
    return dlsym(dlopen((tests / "libfake_nvml.so").c_str(), RTLD_NOW), symbol);
}

/// Calls the fake as a program that was compiled with the header would.
class FakeNvml : public ::testing::Test {
protected:
    void SetUp() override {
        for (const auto& [name, value] : settings) setenv(name, value, 1);
        ASSERT_EQ(FAKE(nvmlInit_v2)(), NVML_SUCCESS);
        ASSERT_EQ(FAKE(nvmlDeviceGetHandleByIndex_v2)(0, &whole), NVML_SUCCESS);
        ASSERT_EQ(FAKE(nvmlDeviceGetHandleByUUID)("GPU-bus7", &cut), NVML_SUCCESS);
    }

    void TearDown() override {
        for (const auto& [name, value] : settings) unsetenv(name);
    }

public:
    static constexpr std::array<std::pair<const char*, const char*>, 12> settings{
        {{"FAKE_GPUS", "Whole,6,16,300,instant;Cut,7,80,400,counter;Gone,8,1,1,nothing"},
         {"FAKE_MIG", "7 20"},
         {"FAKE_UNPRIVILEGED", "1"},
         {"FAKE_PROHIBITED", "6"},
         {"FAKE_EXCLUSIVE", "7"},
         {"FAKE_PASCAL", "6"},
         {"FAKE_USED_MIB", "512"},
         {"FAKE_BROKEN", "8"},
         {"FAKE_GRACE_WATTS", "100"},
         {"FAKE_NVLINK", "1"},
         {"FAKE_USE", "90 30 60"},
         {"FAKE_EVENTS", ""}}};
    nvmlDevice_t whole = nullptr;
    nvmlDevice_t cut = nullptr;
};

TEST_F(FakeNvml, DescribesAGpuInTheHeadersTerms) {
    nvmlPciInfo_t pci{};
    nvmlMemory_t memory{};
    nvmlComputeMode_t mode{};
    nvmlC2cModeInfo_v1_t link{};
    nvmlGpuP2PStatus_t peers = NVML_P2P_STATUS_UNKNOWN;
    nvmlDevice_t gone = nullptr;

    FAKE(nvmlDeviceGetPciInfo_v3)(whole, &pci);
    FAKE(nvmlDeviceGetMemoryInfo)(whole, &memory);
    FAKE(nvmlDeviceGetComputeMode)(whole, &mode);
    FAKE(nvmlDeviceGetC2cModeInfoV)(whole, &link);
    FAKE(nvmlDeviceGetP2PStatus)(whole, cut, NVML_P2P_CAPS_INDEX_NVLINK, &peers);

    EXPECT_EQ(pci.bus, 6);
    EXPECT_EQ(memory.total, 16ULL << 30U);
    EXPECT_EQ(mode, NVML_COMPUTEMODE_PROHIBITED);
    EXPECT_EQ(link.isC2cEnabled, 1);
    EXPECT_EQ(peers, NVML_P2P_STATUS_OK);
    EXPECT_EQ(FAKE(nvmlDeviceGetHandleByIndex_v2)(2, &gone), NVML_ERROR_GPU_IS_LOST);
}

TEST_F(FakeNvml, TellsWhatSharingDependsOnInTheHeadersTerms) {
    nvmlMemory_t memory{};
    nvmlComputeMode_t mode{};
    int major = 0;
    int minor = 0;

    FAKE(nvmlDeviceGetMemoryInfo)(whole, &memory);
    FAKE(nvmlDeviceGetComputeMode)(cut, &mode);
    FAKE(nvmlDeviceGetCudaComputeCapability)(whole, &major, &minor);

    EXPECT_EQ(memory.used, 512ULL << 20U);
    EXPECT_EQ(mode, NVML_COMPUTEMODE_EXCLUSIVE_PROCESS);
    EXPECT_EQ(major, 6);
}

TEST_F(FakeNvml, DescribesMigDevicesInTheHeadersTerms) {
    unsigned mode = 0;
    unsigned pending = 0;
    nvmlDevice_t slice = nullptr;
    nvmlDeviceAttributes_t attributes{};
    nvmlMemory_t memory{};

    FAKE(nvmlDeviceGetMigMode)(cut, &mode, &pending);
    ASSERT_EQ(FAKE(nvmlDeviceGetMigDeviceHandleByIndex)(cut, 0, &slice), NVML_SUCCESS);
    FAKE(nvmlDeviceGetAttributes_v2)(slice, &attributes);

    EXPECT_EQ(mode, NVML_DEVICE_MIG_ENABLE);
    EXPECT_EQ(attributes.gpuInstanceSliceCount, 2);
    EXPECT_EQ(attributes.computeInstanceSliceCount, 2);
    EXPECT_EQ(FAKE(nvmlDeviceGetMigDeviceHandleByIndex)(cut, 1, &slice), NVML_ERROR_NOT_FOUND);
    EXPECT_EQ(FAKE(nvmlDeviceGetMemoryInfo)(cut, &memory), NVML_ERROR_NO_PERMISSION);
}

TEST_F(FakeNvml, TellsOfPowerAndUseInTheHeadersTerms) {
    std::array<nvmlFieldValue_t, 2> fields{
        {{.fieldId = NVML_FI_DEV_POWER_INSTANT, .scopeId = NVML_POWER_SCOPE_GPU},
         {.fieldId = NVML_FI_DEV_POWER_INSTANT, .scopeId = NVML_POWER_SCOPE_MODULE}}};
    unsigned long long millijoules = 0;
    nvmlUtilization_t use{};
    nvmlGpmSupport_t support{.version = NVML_GPM_SUPPORT_VERSION};
    const auto query = std::make_unique<nvmlGpmMetricsGet_t>();
    query->numMetrics = 2;
    query->metrics[0].metricId = NVML_GPM_METRIC_DRAM_BW_UTIL;
    query->metrics[1].metricId = NVML_GPM_METRIC_ANY_TENSOR_UTIL;

    FAKE(nvmlDeviceGetFieldValues)(whole, 2, fields.data());
    FAKE(nvmlDeviceGetUtilizationRates)(whole, &use);
    FAKE(nvmlGpmQueryDeviceSupport)(whole, &support);
    FAKE(nvmlGpmMetricsGet)(query.get());

    EXPECT_EQ(fields[0].valueType, NVML_VALUE_TYPE_UNSIGNED_INT);
    EXPECT_EQ(fields[0].value.uiVal, 200'000);
    EXPECT_EQ(fields[1].value.uiVal, 300'000);
    EXPECT_EQ(FAKE(nvmlDeviceGetTotalEnergyConsumption)(whole, &millijoules),
              NVML_ERROR_NOT_SUPPORTED);
    EXPECT_EQ(use.gpu, 90);
    EXPECT_EQ(support.isSupportedDevice, 1);
    EXPECT_EQ(query->metrics[0].value, 30);
    EXPECT_EQ(query->metrics[1].value, 60);
}

}  // namespace
}  // namespace berth::runtime::nvml_abi
#else
TEST(NvmlAbi, IsThatOfTheHeader) {
    GTEST_SKIP() << "no recent nvml.h was found; conda-forge's cuda-nvml-dev has one";
}
#endif
