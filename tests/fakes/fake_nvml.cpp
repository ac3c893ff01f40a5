// Stands in for libnvidia-ml. FAKE_GPUS lists its GPUs, between semicolons, each as
//     name,PCI bus,gigabytes,watts,what it can report
// where the last is "counter", "power" (as a P100), "limit" (only its power limit) or "nothing".
// FAKE_USE gives every GPU's utilisation in percent, as "busy memory", and then "compute" for one
// with a performance monitor. FAKE_NVLINK, if set, joins the GPUs in pairs by their buses.
// FAKE_MIG puts GPUs in MIG mode, between semicolons, each as its bus and then the gigabytes of
// each of its MIG devices.
// FAKE_EVENTS names a file to which a job may add lines, in order of time, of the form
//     <seconds since the epoch> <bus> <event>
// where the event is "watts <new power>", "reset" or "stick" (of the counter), or "fail <status>",
// which NVML then gives for energy and power: 15 is a lost GPU, and 0 brings it back.
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <memory>
#include <sstream>
#include <string>
#include <vector>

namespace {

constexpr int success = 0;
constexpr int not_supported = 3;
constexpr int not_found = 6;
constexpr int driver_not_loaded = 9;

struct FakeGpu {
    std::string name;
    unsigned bus = 0;
    unsigned long long gigabytes = 0;
    unsigned watts = 0;
    std::string reports;
    std::string uuid;
    bool is_in_mig_mode = false;
    const FakeGpu* parent = nullptr;
    std::vector<std::shared_ptr<FakeGpu>> slices;
};

std::vector<FakeGpu>& gpus() {
    static std::vector<FakeGpu> all;
    return all;
}

std::string setting(const char* name) {
    const char* const text = std::getenv(name);
    return text == nullptr ? "" : text;
}

std::vector<unsigned> numbers_in(const std::string& text) {
    std::istringstream words(text);
    return {std::istream_iterator<unsigned>(words), {}};
}

std::vector<unsigned> percentages() {
    return numbers_in(setting("FAKE_USE"));
}

void cut_into_slices(FakeGpu& gpu) {
    std::istringstream entries(setting("FAKE_MIG"));
    for (std::string entry; std::getline(entries, entry, ';');) {
        const std::vector<unsigned> numbers = numbers_in(entry);
        if (numbers.at(0) != gpu.bus) continue;
        gpu.is_in_mig_mode = true;
        for (std::size_t i = 1; i < numbers.size(); ++i) {
            gpu.slices.push_back(std::make_shared<FakeGpu>(
                FakeGpu{.name = gpu.name + " MIG " + std::to_string(numbers[i]) + "gb",
                        .gigabytes = numbers[i],
                        .reports = "nothing",
                        .uuid = "MIG-bus" + std::to_string(gpu.bus) + "-" + std::to_string(i - 1),
                        .parent = &gpu}));
        }
    }
}

double seconds_since_epoch() {
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch())
        .count();
}

struct State {
    double watts = 0;
    double joules = 0;
    bool is_stuck = false;
    int status = success;
};

/// Plays the events so far. The driver is taken to have been loaded an hour before the first call.
State state_of(const FakeGpu& gpu) {
    static const double loaded = seconds_since_epoch() - 3600;
    State state{.watts = static_cast<double>(gpu.watts)};
    double reached = loaded;
    const auto draw_until = [&](double time) {
        if (!state.is_stuck) state.joules += state.watts * (time - reached);
        reached = time;
    };
    std::ifstream events(setting("FAKE_EVENTS"));
    for (std::string line; std::getline(events, line);) {
        std::istringstream words(line);
        double time = 0;
        unsigned bus = 0;
        std::string event;
        if (!(words >> time >> bus >> event) || bus != gpu.bus) continue;
        draw_until(time);
        if (event == "watts") words >> state.watts;
        if (event == "fail") words >> state.status;
        if (event == "reset") state.joules = 0;
        if (event == "stick") state.is_stuck = true;
    }
    draw_until(seconds_since_epoch());
    return state;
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
    std::istringstream entries(setting("FAKE_GPUS"));
    gpus().clear();
    for (FakeGpu gpu; std::getline(entries, gpu.name, ',');) {
        char comma = 0;
        entries >> gpu.bus >> comma >> gpu.gigabytes >> comma >> gpu.watts >> comma;
        std::getline(entries, gpu.reports, ';');
        gpu.uuid = "GPU-bus" + std::to_string(gpu.bus);
        gpus().push_back(gpu);
    }
    for (FakeGpu& gpu : gpus()) cut_into_slices(gpu);
    return gpus().empty() ? driver_not_loaded : success;
}

const char* nvmlErrorString(int status) {
    return status == 15 ? "GPU is lost" : "Unknown Error";
}

int nvmlDeviceGetCount_v2(unsigned* count) {
    *count = static_cast<unsigned>(gpus().size());
    return success;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const FakeGpu** gpu) {
    *gpu = &gpus().at(index);
    return success;
}

int nvmlDeviceGetMigMode(const FakeGpu* gpu, unsigned* current, unsigned* pending) {
    *current = *pending = 1;
    return gpu->is_in_mig_mode ? success : not_supported;
}

int nvmlDeviceGetMaxMigDeviceCount(const FakeGpu* /*gpu*/, unsigned* count) {
    *count = 7;
    return success;
}

int nvmlDeviceGetMigDeviceHandleByIndex(const FakeGpu* gpu, unsigned index, const FakeGpu** slice) {
    if (index >= gpu->slices.size()) return not_found;
    *slice = gpu->slices[index].get();
    return success;
}

int nvmlDeviceGetHandleByUUID(const char* uuid, const FakeGpu** found) {
    *found = nullptr;
    for (const FakeGpu& gpu : gpus()) {
        if (gpu.uuid == uuid) *found = &gpu;
        for (const auto& slice : gpu.slices) {
            if (slice->uuid == uuid) *found = slice.get();
        }
    }
    return *found != nullptr ? success : not_found;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(const FakeGpu* slice, const FakeGpu** parent) {
    *parent = slice->parent;
    return *parent != nullptr ? success : not_supported;
}

int nvmlDeviceGetUUID(const FakeGpu* gpu, char* buffer, unsigned size) {
    return copy_text(gpu->uuid, buffer, size);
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
    if (gpu->reports != "counter") return not_supported;
    const State state = state_of(*gpu);
    *millijoules = static_cast<unsigned long long>(state.joules * 1000);
    return state.status;
}

int nvmlDeviceGetPowerUsage(const FakeGpu* gpu, unsigned* milliwatts) {
    if (gpu->reports != "counter" && gpu->reports != "power") return not_supported;
    const State state = state_of(*gpu);
    // Halved beside a counter, so that a test can tell which of the two was used.
    *milliwatts = static_cast<unsigned>(state.watts * (gpu->reports == "counter" ? 500 : 1000));
    return state.status;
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
