#include "launcher/config/limit_keys.hpp"

namespace berth::launcher {
namespace {

/// A job that asks for no GPU can only mean the host's memory. It takes no notice of a default that
/// is meant for the GPU jobs beside it.
void read_memories(const JobSection& job, runtime::JobNeeds& needs) {
    if (const auto ram = job.find("ram")) needs.ram_bytes = ram->bytes();
    const auto memory = job.find("memory");
    if (!memory) return;
    if (needs.device != "cpu") {
        needs.memory_bytes = memory->bytes();
        needs.memory_where = memory->where();
        return;
    }
    if (job.is_variant()) {
        job.reject(memory->where(),
                   "has memory, which is a GPU's, but runs on CPUs; remove that key");
    }
    if (job.sets("memory") && job.sets("ram")) {
        job.reject(memory->where(),
                   "has no GPU, so its memory and its ram would both be the host's; keep only ram");
    }
    const bool defaults_are_for_cpus = !job.sets("device") && !job.sets("gpus_per_rank");
    if (job.sets("memory") || (defaults_are_for_cpus && !job.find("ram"))) {
        needs.ram_bytes = memory->bytes();
    }
}

}  // namespace

void read_limit_keys(const JobSection& job, runtime::JobNeeds& needs) {
    read_memories(job, needs);
    const auto most = job.find("max_parallel");
    const auto count = static_cast<std::uint32_t>(most ? most->whole_number(1) : 0);
    if (job.find("sweep") || job.find("for_each")) needs.request.max_parallel = count;
}

}  // namespace berth::launcher
