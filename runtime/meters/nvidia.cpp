// NVIDIA's GPUs, through NVML. A GPU that is cut into MIG devices has one meter for them all.
#include "runtime/meters/gpu_meter.hpp"
#include "runtime/meters/sources.hpp"

namespace berth {

void add_nvidia_meters(MeterSearch& search) {
    const Nvml* const nvml = search.hardware->nvml.get();
    for (const MeteredGpu& gpu : search.duty->nvidia_gpus) {
        Nvml::Device device = nvml->find(gpu.board_uuid);
        GpuSensors sensors{.driver = "NVML",
                           .microjoules = [=] { return nvml->microjoules(device); },
                           .microwatts = [=] { return nvml->microwatts(device); },
                           .limit_microwatts = [=] { return nvml->limit_microwatts(device); },
                           .busy_percent = [=] { return nvml->busy_percent(device); },
                           .rated_watts = gpu.rated_watts};
        if (search.has_whole_node) sensors.forbid_estimates();
        search.sampler->add(std::make_unique<GpuMeter>(std::move(sensors)),
                            search.row(MeterKind::gpu, gpu.board_uuid));
    }
}

}  // namespace berth
