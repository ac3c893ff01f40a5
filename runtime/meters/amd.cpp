// AMD's GPUs, by their power. Their energy counter is not used: it has been known never to move.
#include <algorithm>

#include "runtime/devices/sysfs.hpp"
#include "runtime/meters/gpu_meter.hpp"
#include "runtime/meters/sources.hpp"

namespace berth {

void add_amd_meters(MeterSearch& search) {
    const bool had_processors = search.has_processors;
    for (const AmdGpu& gpu : search.hardware->amd_gpus) {
        if (std::ranges::count(search.duty->amd_gpus, gpu.pci_address) == 0) continue;
        // An APU's sensor and its processor's meter measure the same package.
        if (gpu.is_apu && had_processors) continue;
        if (gpu.is_apu && !gpu.microwatts().value) continue;
        search.has_processors |= gpu.is_apu;

        GpuSensors sensors{
            .driver = "amdgpu",
            .microwatts = [gpu] { return gpu.microwatts(); },
            .limit_microwatts = [gpu] { return number_in(gpu.hwmon / "power1_cap"); },
            .busy_percent = [gpu] { return number_in(gpu.device / "gpu_busy_percent"); }};
        if (search.has_whole_node) sensors.forbid_estimates();
        MeterRow row = search.row(MeterKind::gpu, gpu.pci_address);
        row.cpu_threads = static_cast<double>(search.duty->held_cpus.size());
        search.sampler->add(std::make_unique<GpuMeter>(std::move(sensors)), row);
    }
}

}  // namespace berth
