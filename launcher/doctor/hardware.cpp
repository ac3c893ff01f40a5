#include "runtime/devices/hardware.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "launcher/doctor/examine.hpp"
#include "launcher/output/words.hpp"
#include "policies/core/named.hpp"
#include "runtime/base/clock.hpp"
#include "runtime/base/text.hpp"
#include "runtime/meters/choose_meters.hpp"

namespace berth {
namespace {

/// As in "2 x this; 1 x that".
std::string tally_text(const std::map<std::string, std::size_t>& counts) {
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [what, count] : counts) parts.push_back(fmt::format("{} x {}", count, what));
    return on_one_line(fmt::to_string(fmt::join(parts, "; ")));
}

Finding examine_gpus(const Hardware& hardware) {
    std::map<std::string, std::size_t> counts;
    for (const Gpu& gpu : hardware.inventory.gpus) {
        ++counts[fmt::format("{} ({})", gpu.name, gigabytes(gpu.memory_bytes))];
    }
    if (!counts.empty()) return {"GPUs", tally_text(counts)};
    if (!hardware.nvml_uuids.empty()) {
        return {"GPUs",
                fmt::format("{} here, but none may be used",
                            counted(hardware.nvml_uuids.size(), "GPU")),
                "ask the batch system for some, or unset CUDA_VISIBLE_DEVICES"};
    }
    return {"GPUs",
            fmt::format("{}, so slots are shares of the cores",
                        hardware.nvml ? "none" : "no NVIDIA driver"),
            "on a login node, run berth doctor in an allocation; on a GPU node, check nvidia-smi"};
}

/// As the node's only worker.
MeterDuty whole_duty(const Hardware& hardware) {
    MeterDuty duty;
    for (const CpuList& core : hardware.inventory.cores) {
        duty.held_cpus.insert(duty.held_cpus.end(), core.begin(), core.end());
    }
    for (const Gpu& gpu : hardware.inventory.gpus) {
        if (std::ranges::count(duty.nvidia_gpus, gpu.board_uuid, &MeteredGpu::board_uuid) == 0) {
            duty.nvidia_gpus.push_back({gpu.board_uuid});
        }
    }
    for (const AmdGpu& gpu : hardware.amd_gpus) {
        if (gpu.is_visible) duty.amd_gpus.push_back(gpu.pci_address);
    }
    return duty;
}

void examine_meters(const Hardware& hardware, HardwareFindings& result) {
    Sampler sampler;
    std::ranges::copy(choose_meters(sampler, hardware, whole_duty(hardware)),
                      std::back_inserter(result.warnings));
    const Sample first = sampler.start(MeterId{}, Clock().now(), BusyTime::now());
    std::ranges::copy(first.warnings, std::back_inserter(result.warnings));
    std::map<MeterKind, std::map<std::string, std::size_t>> methods;
    for (const Row& row : first.rows) {
        const auto* meter = std::get_if<MeterRow>(&row);
        if (meter == nullptr) continue;
        if (meter->identity != cpu_model_meter) {
            ++methods[meter->kind][meter->method];
            continue;
        }
        result.findings.push_back(
            {"cpu meter", "none, so it is estimated at " + meter->method,
             "on real hardware, ask for read access to /sys/class/powercap/*/energy_uj"});
    }
    for (const auto& [kind, counts] : methods) {
        result.findings.push_back({fmt::format("{} meter", name_of(kind)), tally_text(counts)});
    }
}

}  // namespace

HardwareFindings examine_hardware(const Environment& environment) {
    const Hardware hardware = find_hardware(environment);
    const Inventory& inventory = hardware.inventory;
    HardwareFindings result{
        {{"CPUs", on_one_line(fmt::format("{} of {} on {}", counted(inventory.cores.size(), "core"),
                                          inventory.cpu_model, inventory.node))},
         examine_gpus(hardware)},
        hardware.warnings};
    examine_meters(hardware, result);
    return result;
}

}  // namespace berth
