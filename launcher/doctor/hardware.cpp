#include "runtime/devices/hardware.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/text/words.hpp"
#include "base/clock.hpp"
#include "base/text.hpp"
#include "launcher/doctor/examine.hpp"
#include "policies/core/named.hpp"
#include "runtime/meters/choose_meters.hpp"
#include "runtime/meters/metering.hpp"

namespace berth::launcher {
namespace {

/// As in "2 x this; 1 x that".
std::string tally_text(const std::map<std::string, std::size_t>& counts) {
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [what, count] : counts) parts.push_back(fmt::format("{} x {}", count, what));
    return on_one_line(fmt::to_string(fmt::join(parts, "; ")));
}

Finding examine_gpus(const runtime::Hardware& hardware) {
    if (const std::string& refusal = hardware.gpus.refusal; !refusal.empty()) {
        return {"GPUs", "no run can start here", refusal, true};
    }
    std::map<std::string, std::size_t> counts;
    for (const Gpu& gpu : hardware.inventory.gpus) {
        ++counts[analysis::describe_gpu(gpu)];
    }
    if (!counts.empty()) return {"GPUs", tally_text(counts)};
    return {"GPUs", "none that may be used, so slots are shares of the cores",
            "on a login node, run berth doctor in an allocation; on a GPU node, check nvidia-smi "
            "or rocm-smi, and that CUDA_VISIBLE_DEVICES does not hide them"};
}

/// As the node's only worker.
runtime::MeterDuty whole_duty(const runtime::Hardware& hardware) {
    runtime::MeterDuty duty;
    for (const CpuList& core : hardware.inventory.cores) {
        duty.held_cpus.insert(duty.held_cpus.end(), core.begin(), core.end());
    }
    for (const Gpu& gpu : hardware.inventory.gpus) {
        if (std::ranges::count(duty.gpus, gpu.board_uuid, &runtime::MeteredGpu::board_uuid) > 0) {
            continue;
        }
        duty.gpus.push_back({gpu.board_uuid});
        duty.note_gpu(gpu, true);
    }
    return duty;
}

void examine_meters(const runtime::Hardware& hardware, HardwareFindings& result) {
    const Clock clock;
    runtime::Metering metering(clock);
    std::ranges::copy(metering.choose(hardware, whole_duty(hardware)),
                      std::back_inserter(result.warnings));
    const runtime::Sample first = metering.start(MeterId{});
    std::ranges::copy(first.warnings, std::back_inserter(result.warnings));
    const char* const remedy =
        "on real hardware, ask for read access to /sys/class/powercap/*/energy_uj";
    std::map<record::MeterKind, std::map<std::string, std::size_t>> methods;
    for (const record::Row& row : first.rows) {
        const auto* meter = std::get_if<record::MeterRow>(&row);
        if (meter == nullptr) continue;
        if (meter->identity == runtime::cpu_model_meter) {
            result.findings.push_back(
                {"cpu meter", "none, so it is estimated at " + meter->method, remedy});
        } else if (meter->identity == runtime::memory_model_meter) {
            result.findings.push_back({"dram meter",
                                       fmt::format("none, so it is estimated at {} W",
                                                   analysis::rounded(meter->idle_watts)),
                                       remedy});
        } else {
            ++methods[meter->kind][meter->method];
        }
    }
    for (const auto& [kind, counts] : methods) {
        result.findings.push_back({fmt::format("{} meter", name_of(kind)), tally_text(counts)});
    }
}

}  // namespace

HardwareFindings examine_hardware(const Environment& environment) {
    const runtime::Hardware hardware = runtime::find_hardware(environment);
    const Inventory& inventory = hardware.inventory;
    HardwareFindings result{
        {{"CPUs", on_one_line(fmt::format("{} of {} on {}", counted(inventory.cores.size(), "core"),
                                          inventory.cpu_model, inventory.node))},
         {"memory",
          analysis::gigabytes(static_cast<std::uint64_t>(inventory.ram_bytes)) + " for jobs"},
         examine_gpus(hardware)},
        hardware.gpus.warnings};
    examine_meters(hardware, result);
    return result;
}

}  // namespace berth::launcher
