#include "runtime/devices/gpu_activity.hpp"

#include <algorithm>
#include <memory>
#include <span>

namespace berth {
namespace {

// Layouts and ids of nvml.h.
struct UtilisationRates {
    unsigned gpu, memory;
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
static_assert(sizeof(MonitorMetric) == 40);

struct MonitorQuery {
    unsigned version = 1;
    unsigned count = 0;
    void* earlier = nullptr;
    void* later = nullptr;
    std::array<MonitorMetric, 1024> metrics{};  ///< The driver's array has grown between releases.
};

constexpr unsigned memory_bandwidth = 10;
constexpr std::array metric_ids{
    memory_bandwidth, 4U, 5U, 11U, 12U, 13U};  // integer, tensor, FP64, FP32, FP16

}  // namespace

GpuActivity::GpuActivity(const Nvml& nvml, Nvml::Device device) : nvml_(&nvml), device_(device) {
    MonitorSupport support;
    has_monitor_ =
        nvml.succeeds("nvmlGpmQueryDeviceSupport", device, &support) && support.is_supported != 0 &&
        std::ranges::all_of(
            samples_,
            [&](void*& sample) { return nvml.succeeds("nvmlGpmSampleAlloc", &sample); }) &&
        nvml.succeeds("nvmlGpmSampleGet", device, samples_.front());
}

GpuActivity::~GpuActivity() {
    for (void* sample : samples_) {
        if (sample != nullptr) std::ignore = nvml_->succeeds("nvmlGpmSampleFree", sample);
    }
}

std::optional<Utilisation> GpuActivity::read() {
    UtilisationRates rates{};
    if (!nvml_->succeeds("nvmlDeviceGetUtilizationRates", device_, &rates)) return std::nullopt;
    Utilisation use{rates.gpu / 100.0, rates.memory / 100.0};
    if (has_monitor_) add_throughput(use);
    return use;
}

void GpuActivity::add_throughput(Utilisation& use) {
    if (!nvml_->succeeds("nvmlGpmSampleGet", device_, samples_.back())) return;
    const auto query = std::make_unique<MonitorQuery>();
    query->earlier = samples_.front();
    query->later = samples_.back();
    for (const unsigned id : metric_ids) query->metrics.at(query->count++).id = id;
    std::swap(samples_.front(), samples_.back());
    if (!nvml_->succeeds("nvmlGpmMetricsGet", query.get()) || query->metrics.front().status != 0) {
        return;
    }

    use.memory = query->metrics.front().percent / 100;
    for (const MonitorMetric& unit : std::span(query->metrics).subspan(1, metric_ids.size() - 1)) {
        if (unit.status == 0) use.compute = std::max(use.compute.value_or(0), unit.percent / 100);
    }
}

}  // namespace berth
