// GPUs of any vendor. A board has one meter, however many dies, partitions or MIG devices it has.
#include <algorithm>

#include "runtime/meters/gpu_meter.hpp"
#include "runtime/meters/sources.hpp"

namespace berth::runtime {

void add_gpu_meters(MeterSearch& search) {
    const MeterDuty& duty = *search.duty;
    for (const auto& [board, rated_watts] : duty.gpus) {
        std::optional<GpuSensors> sensors =
            search.hardware->gpus.backends.at(board)->sensors_of(board, search.has_processors);
        if (!sensors) continue;
        sensors->rated_watts = rated_watts;
        if (search.has_whole_node) sensors->forbid_estimates();
        search.sampler->add(std::make_unique<GpuMeter>(search.relay(*sensors)),
                            search.row(record::MeterKind::gpu, board));
    }

    search.has_memory |= duty.widest_scope == SensorScope::with_processor_and_memory;
    if (duty.widest_scope == SensorScope::gpu || search.has_processors) return;
    search.has_processors = true;
    for (const int cpu : duty.held_cpus) {
        const CpuList& covered = duty.cpus_under_gpus;
        if (!covered.empty() && std::ranges::count(covered, cpu) == 0) {
            search.cpus_left_over.push_back(cpu);
        }
    }
}

}  // namespace berth::runtime
