#include "runtime/devices/gpu_activity.hpp"

#include <algorithm>
#include <span>

namespace berth::runtime {

bool GpuActivity::start_monitor() {
    nvml_abi::MonitorSupport support;
    return nvml_->succeeds(nvml_abi::get_monitor_support, device_, &support) &&
           support.is_supported != 0 &&
           nvml_->succeeds(nvml_abi::allocate_sample, &samples_.front()) &&
           nvml_->succeeds(nvml_abi::allocate_sample, &samples_.back()) &&
           nvml_->succeeds(nvml_abi::take_sample, device_, samples_.front());
}

std::optional<Utilisation> GpuActivity::operator()() {
    if (!has_monitor_) {
        has_monitor_ = start_monitor();
        return std::nullopt;
    }
    nvml_abi::UtilisationRates rates{};
    if (!nvml_->succeeds(nvml_abi::get_use, device_, &rates)) return std::nullopt;
    Utilisation use{rates.gpu / 100.0, rates.memory / 100.0};
    if (*has_monitor_) add_throughput(use);
    if (nvml_abi::MemoryInfo memory{}; nvml_->succeeds(nvml_abi::get_memory, device_, &memory)) {
        use.memory_bytes = static_cast<Bytes>(memory.used);
    }
    return use;
}

void GpuActivity::add_throughput(Utilisation& use) {
    using namespace nvml_abi;
    if (!nvml_->succeeds(take_sample, device_, samples_.back())) return;
    const auto query = std::make_unique<MonitorQuery>();
    query->earlier = samples_.front();
    query->later = samples_.back();
    query->metrics.at(query->count++).id = memory_bandwidth;
    for (const unsigned id : arithmetic_units) query->metrics.at(query->count++).id = id;
    std::swap(samples_.front(), samples_.back());
    if (!nvml_->succeeds(get_metrics, query.get()) || query->metrics.front().status != success) {
        return;
    }

    use.memory = query->metrics.front().percent / 100;
    for (const auto& unit : std::span(query->metrics).subspan(1, arithmetic_units.size())) {
        if (unit.status != success) continue;
        use.compute = std::max(use.compute.value_or(0), unit.percent / 100);
    }
}

}  // namespace berth::runtime
