#include "analysis/pricing/slot_power.hpp"

#include "analysis/pricing/devices.hpp"
#include "policies/accounting/energy.hpp"

namespace berth::analysis {
namespace {

/// For a GPU that tells nothing of its power.
constexpr double typical_gpu_watts = 300;
constexpr double typical_idle_share = 0.12;

}  // namespace

SlotPower power_of(const Slot& slot) {
    constexpr CpuPowerModel cpu;
    SlotPower power{cpu.idle_watts_per_thread * slot.cpu_threads,
                    cpu.busy_watts_per_thread * slot.cpu_threads};
    if (const auto& gpu = slot.gpu) {
        const double busy =
            gpu->limit_watts > 0
                ? gpu->limit_watts
                : rated_watts(gpu->name).value_or(typical_gpu_watts) * gpu->board_share;
        power.busy_watts += busy;
        power.idle_watts += gpu->resting_watts > 0 ? gpu->resting_watts : typical_idle_share * busy;
    }
    return power;
}

}  // namespace berth::analysis
