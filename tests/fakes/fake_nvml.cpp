// Stands in for libnvidia-ml. FAKE_GPUS lists its GPUs, between semicolons, each as
//     name,PCI bus,gigabytes,watts,what it can report
// where the last is "counter", "power" (as a P100), "limit" (only its power limit) or "nothing".
// FAKE_USE gives every GPU's utilisation in percent, as "busy memory", and then "compute" for one
// with a performance monitor. FAKE_NVLINK, if set, joins the GPUs in pairs by their buses.
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <iterator>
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

std::vector<unsigned> percentages() {
    const char* const text = std::getenv("FAKE_USE");
    std::istringstream words(text == nullptr ? "" : text);
    return {std::istream_iterator<unsigned>(words), {}};
}

struct MonitorQuery {
    struct Metric {
        unsigned id;
        int status;
        double percent;
        std::array<const char*, 3> names;
    };
    unsigned version, count;
    std::array<void*, 2> samples;
    std::array<Metric, 98> metrics;
};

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

int nvmlDeviceGetP2PStatus(const FakeGpu* first, const FakeGpu* second, int kind, int* status) {
    constexpr int nvlink = 2;
    *status =
        kind == nvlink && std::getenv("FAKE_NVLINK") != nullptr && first->bus / 2 == second->bus / 2
            ? 0
            : 1;
    return success;
}

int nvmlDeviceGetUtilizationRates(const FakeGpu* /*gpu*/, unsigned* rates) {
    const std::vector<unsigned> use = percentages();
    if (use.empty()) return not_supported;
    rates[0] = use[0];
    rates[1] = use.size() == 2 ? use[1] : 100;  // time in use overstates bandwidth
    return success;
}

int nvmlGpmQueryDeviceSupport(const FakeGpu* /*gpu*/, unsigned* support) {
    support[1] = percentages().size() == 3 ? 1 : 0;
    return success;
}

int nvmlGpmSampleAlloc(void** sample) {
    *sample = &gpus();
    return success;
}

int nvmlGpmSampleGet(const FakeGpu* /*gpu*/, void* /*sample*/) {
    return success;
}

int nvmlGpmMetricsGet(MonitorQuery* query) {
    constexpr unsigned tensor = 5;
    constexpr unsigned bandwidth = 10;
    for (unsigned i = 0; i < query->count; ++i) {
        MonitorQuery::Metric& metric = query->metrics.at(i);
        if (metric.id == bandwidth || metric.id == tensor) {
            metric.percent = percentages().at(metric.id == tensor ? 2 : 1);
        }
    }
    return success;
}

int nvmlDeviceGetEnforcedPowerLimit(const FakeGpu* gpu, unsigned* milliwatts) {
    *milliwatts = gpu->watts * 1000;
    return gpu->reports == "nothing" ? not_supported : success;
}
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)
