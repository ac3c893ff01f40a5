// Stands in for libnvidia-ml. FAKE_GPUS lists its GPUs, between semicolons, each as
//     name,PCI bus,gigabytes,watts,what it can report
// where the last is "counter", "power" (as a P100), "instant" (power, which is right only in the
// instant field), "limit" (only its power limit) or "nothing".
// FAKE_USE gives every GPU's utilisation in percent, as "busy memory", and then "compute" for one
// with a performance monitor. FAKE_NVLINK, if set, joins the GPUs in pairs by their buses.
// FAKE_MIG puts GPUs in MIG mode, between semicolons, each as its bus and then the gigabytes of
// each of its MIG devices. With FAKE_UNPRIVILEGED set, such a GPU does not tell its own memory.
// FAKE_PROHIBITED, FAKE_DENIED and FAKE_BROKEN list the buses of GPUs that are in Prohibited mode,
// that a control group hides, and that have fallen off the bus.
// FAKE_EXCLUSIVE and FAKE_PASCAL list those that are in exclusive-process mode, and older than
// Volta. FAKE_USED_MIB is the memory that is in use on every GPU. FAKE_GRACE_WATTS joins each GPU
// to a Grace that draws so much of the module's watts. FAKE_INIT is a status with which NVML fails
// to start. FAKE_LATENCY is the seconds that each question about energy, power or use takes, and
// FAKE_HANG names a function that never returns. FAKE_EVENTS names a file to which a job may add
// lines, in order of time, of the form
//     <seconds since the epoch> <bus> <event>
// where the event is "watts <new power>", "reset" or "stick" (of the counter), "hang <seconds>",
// for which those questions about that GPU then block, or "fail <status>", which NVML then gives
// for energy and power: 15 is a lost GPU, and 0 brings it back.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <memory>
#include <sstream>
#include <string>
#include <thread>
#include <vector>

namespace {

constexpr int success = 0;
constexpr int not_supported = 3;
constexpr int no_permission = 4;
constexpr int not_found = 6;
constexpr int driver_not_loaded = 9;
constexpr int gpu_is_lost = 15;
constexpr unsigned slice_count = 7;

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

bool is_listed(const char* name, const FakeGpu& gpu) {
    return std::ranges::count(numbers_in(setting(name)), gpu.bus) > 0;
}

double number_set(const char* name) {
    return std::strtod(setting(name).c_str(), nullptr);
}

void sleep_for(double seconds) {
    std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

void hang_if_named(const char* function) {
    while (setting("FAKE_HANG") == function) sleep_for(3600);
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
    double hangs_until = 0;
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
        if (event == "hang" && words >> state.hangs_until) state.hangs_until += time;
        if (event == "reset") state.joules = 0;
        if (event == "stick") state.is_stuck = true;
    }
    draw_until(seconds_since_epoch());
    return state;
}

/// The state once the question has taken its time.
State answer(const char* function, const FakeGpu& gpu) {
    hang_if_named(function);
    sleep_for(number_set("FAKE_LATENCY"));
    sleep_for(state_of(gpu).hangs_until - seconds_since_epoch());
    return state_of(gpu);
}

int read_power(const char* function, const FakeGpu& gpu, bool of_module, unsigned& milliwatts) {
    if (gpu.reports == "limit" || gpu.reports == "nothing") return not_supported;
    const State state = answer(function, gpu);
    const double watts = state.watts - (of_module ? 0 : number_set("FAKE_GRACE_WATTS"));
    // Halved beside a counter, so that a test can tell which of the two was used.
    milliwatts = static_cast<unsigned>(watts * (gpu.reports == "counter" ? 500 : 1000));
    return state.status;
}

struct FieldValue {
    unsigned id, scope;
    long long time, latency;
    int type, status;
    std::array<unsigned, 2> value;
};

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
    hang_if_named(__func__);
    if (const double status = number_set("FAKE_INIT"); status != 0) return static_cast<int>(status);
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
    return status == gpu_is_lost ? "GPU is lost" : "Unknown Error";
}

int nvmlDeviceGetCount_v2(unsigned* count) {
    *count = static_cast<unsigned>(gpus().size());
    return success;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, const FakeGpu** gpu) {
    hang_if_named(__func__);
    if (is_listed("FAKE_DENIED", gpus().at(index))) return no_permission;
    if (is_listed("FAKE_BROKEN", gpus().at(index))) return gpu_is_lost;
    *gpu = &gpus().at(index);
    return success;
}

int nvmlDeviceGetComputeMode(const FakeGpu* gpu, int* mode) {
    *mode = is_listed("FAKE_EXCLUSIVE", *gpu) ? 3 : 0;
    if (is_listed("FAKE_PROHIBITED", *gpu)) *mode = 2;
    return success;
}

int nvmlDeviceGetCudaComputeCapability(const FakeGpu* gpu, int* major, int* minor) {
    *major = is_listed("FAKE_PASCAL", *gpu) ? 6 : 7;
    *minor = 0;
    return success;
}

int nvmlDeviceGetC2cModeInfoV(const FakeGpu* /*gpu*/, unsigned* is_enabled) {
    if (setting("FAKE_GRACE_WATTS").empty()) return not_supported;
    *is_enabled = 1;
    return success;
}

/// An eighth of the memory goes with a slice, but half of it with three, and all of it with seven.
int nvmlDeviceGetAttributes_v2(const FakeGpu* slice, unsigned* counts) {
    if (slice->parent == nullptr) return not_supported;
    const auto eighths = static_cast<unsigned>(8 * slice->gigabytes / slice->parent->gigabytes);
    counts[6] = counts[7] = eighths < 4 ? eighths : eighths - 1;
    return success;
}

int nvmlDeviceGetMigMode(const FakeGpu* gpu, unsigned* current, unsigned* pending) {
    *current = *pending = 1;
    return gpu->is_in_mig_mode ? success : not_supported;
}

int nvmlDeviceGetMaxMigDeviceCount(const FakeGpu* /*gpu*/, unsigned* count) {
    *count = slice_count;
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

int nvmlDeviceGetMemoryInfo(const FakeGpu* gpu, unsigned long long* bytes) {
    if (gpu->is_in_mig_mode && !setting("FAKE_UNPRIVILEGED").empty()) return no_permission;
    bytes[0] = gpu->gigabytes << 30U;
    bytes[2] = static_cast<unsigned long long>(number_set("FAKE_USED_MIB")) << 20U;
    bytes[1] = bytes[0] - bytes[2];
    return success;
}

int nvmlDeviceGetTotalEnergyConsumption(const FakeGpu* gpu, unsigned long long* millijoules) {
    if (gpu->reports != "counter") return not_supported;
    const State state = answer(__func__, *gpu);
    *millijoules = static_cast<unsigned long long>(state.joules * 1000);
    return state.status;
}

int nvmlDeviceGetPowerUsage(const FakeGpu* gpu, unsigned* milliwatts) {
    const int status = read_power(__func__, *gpu, false, *milliwatts);
    if (gpu->reports == "instant") *milliwatts /= 2;
    return status;
}

int nvmlDeviceGetFieldValues(const FakeGpu* gpu, int count, FieldValue* fields) {
    constexpr unsigned instant_power = 186;
    for (int i = 0; i < count; ++i) {
        FieldValue& field = fields[i];
        field.type = 1;  // unsigned
        field.status = field.id == instant_power && gpu->reports != "power"
                           ? read_power(__func__, *gpu, field.scope == 1, field.value.front())
                           : not_supported;
    }
    return success;
}

int nvmlDeviceGetP2PStatus(const FakeGpu* first, const FakeGpu* second, int kind, int* status) {
    constexpr int nvlink = 2;
    *status =
        kind == nvlink && std::getenv("FAKE_NVLINK") != nullptr && first->bus / 2 == second->bus / 2
            ? 0
            : 1;
    return success;
}

int nvmlDeviceGetUtilizationRates(const FakeGpu* gpu, unsigned* rates) {
    answer(__func__, *gpu);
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
