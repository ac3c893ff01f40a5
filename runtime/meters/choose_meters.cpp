#include "runtime/meters/choose_meters.hpp"

#include <fmt/format.h>

#include "runtime/meters/gpu_meter.hpp"
#include "runtime/meters/rapl.hpp"

namespace berth {
namespace {

constexpr CpuPowerModel cpu_model;

class CpuEstimate final : public Meter {
public:
    explicit CpuEstimate(double threads) : threads_(threads) {}

    void restart(Time /*now*/) override {}

    std::optional<Reading> read(const Window& window) override {
        return Reading{cpu_model.energy(threads_, window.length(), window.busy_seconds),
                       ReadingSource::estimated};
    }

private:
    double threads_;
};

}  // namespace

void add_gpu_meters(Sampler& sampler, const Hardware& hardware,
                    const std::vector<std::string>& uuids) {
    for (const std::string& uuid : uuids) {
        sampler.add(std::make_unique<GpuMeter>(*hardware.nvml, hardware.nvml->find(uuid)),
                    {.node = hardware.inventory.node,
                     .kind = MeterKind::gpu,
                     .identity = uuid,
                     .method = "NVML"});
    }
}

std::optional<std::string> add_host_meters(Sampler& sampler, const Hardware& hardware,
                                           const CpuList& held) {
    const RaplZones zones = find_rapl_zones(hardware.sysfs_root);
    const CpuList all = BusyTime::now().cpus();
    bool has_package = false;
    for (const RaplZone& zone : zones.readable) {
        has_package |= !zone.is_dram();
        sampler.add(std::make_unique<RaplMeter>(zone),
                    {.node = hardware.inventory.node,
                     .kind = zone.is_dram() ? MeterKind::dram : MeterKind::cpu,
                     .identity = fmt::format("{} {}", zone.folder.filename().string(), zone.name),
                     .method = "RAPL"},
                    all.empty() ? held : all);
    }
    if (!has_package) {
        const auto threads = static_cast<double>(held.size());
        sampler.add(
            std::make_unique<CpuEstimate>(threads),
            {.node = hardware.inventory.node,
             .kind = MeterKind::cpu,
             .identity = "model",
             .method = fmt::format(
                 "{} W a thread when idle to {} W when busy (Cloud Carbon Footprint's averages)",
                 cpu_model.idle_watts_per_thread, cpu_model.busy_watts_per_thread),
             .idle_watts = cpu_model.idle_watts_per_thread * threads},
            held);
    }
    if (!zones.denied) return std::nullopt;
    return fmt::format(
        "only root may read the RAPL meters, so the processors' energy is estimated; an "
        "administrator "
        "can grant read access to {}/class/powercap/*/energy_uj",
        hardware.sysfs_root.string());
}

}  // namespace berth
