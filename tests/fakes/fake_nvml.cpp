// Stands in for libnvidia-ml. FAKE_GPUS lists its GPUs, between semicolons, each as
//     name,PCI bus,gigabytes,watts,what it can report
// where the last is "counter", "power" (as a P100), "limit" (only its power limit) or "nothing".
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

namespace {

constexpr int success = 0;
constexpr int not_supported = 3;
constexpr int driver_not_loaded = 9;

struct FakeGpu {
    std::string name;
    unsigned bus = 0;
    unsigned long long gigabytes = 0;
    unsigned watts = 0;
    std::string reports;
};

std::vector<FakeGpu>& gpus() {
    static std::vector<FakeGpu> all;
    return all;
}

int copy_text(const std::string& text, char* buffer, unsigned size) {
    std::snprintf(buffer, size, "%s", text.c_str());
    return success;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage)
extern "C" {

int nvmlInit_v2() {
    const char* const list = std::getenv("FAKE_GPUS");
    std::istringstream entries(list == nullptr ? "" : list);
    gpus().clear();
    for (FakeGpu gpu; std::getline(entries, gpu.name, ',');) {
        char comma = 0;
        entries >> gpu.bus >> comma >> gpu.gigabytes >> comma >> gpu.watts >> comma;
        std::getline(entries, gpu.reports, ';');
        gpus().push_back(gpu);
    }
    return gpus().empty() ? driver_not_loaded : success;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
    *count = static_cast<unsigned>(gpus().size());
    return success;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const FakeGpu** gpu) {
    *gpu = &gpus().at(index);
    return success;
}

int nvmlDeviceGetUUID(const FakeGpu* gpu, char* buffer, unsigned size) {
    return copy_text("GPU-bus" + std::to_string(gpu->bus), buffer, size);
}

int nvmlDeviceGetName(const FakeGpu* gpu, char* buffer, unsigned size) {
    return copy_text(gpu->name, buffer, size);
}

int nvmlDeviceGetPciInfo_v3(const FakeGpu* gpu, unsigned* words) {
    words[5] = gpu->bus;  // after 16 bytes of text and the domain
    return success;
}

int nvmlDeviceGetMemoryInfo(const FakeGpu* gpu, unsigned long long* total) {
    *total = gpu->gigabytes << 30U;
    return success;
}

int nvmlDeviceGetTotalEnergyConsumption(const FakeGpu* gpu, unsigned long long* millijoules) {
    const auto uptime = std::chrono::steady_clock::now().time_since_epoch();
    *millijoules =
        gpu->watts * static_cast<unsigned long long>(uptime / std::chrono::milliseconds(1));
    return gpu->reports == "counter" ? success : not_supported;
}

int nvmlDeviceGetPowerUsage(const FakeGpu* gpu, unsigned* milliwatts) {
    // Halved beside a counter, so that a test can tell which of the two was used.
    *milliwatts = gpu->watts * (gpu->reports == "counter" ? 500 : 1000);
    return gpu->reports == "counter" || gpu->reports == "power" ? success : not_supported;
}

int nvmlDeviceGetEnforcedPowerLimit(const FakeGpu* gpu, unsigned* milliwatts) {
    *milliwatts = gpu->watts * 1000;
    return gpu->reports == "nothing" ? not_supported : success;
}
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)
