#include "runtime/devices/node_gpus.hpp"

#include <algorithm>
#include <variant>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "base/waking_clock.hpp"
#include "runtime/devices/driver_thread.hpp"
#include "runtime/devices/visible_gpus.hpp"

namespace berth::runtime {
namespace {

constexpr const char* driver_timeout_variable = "BERTH_DRIVER_TIMEOUT";

/// Without persistence mode, NVML's start wakes each GPU, which takes seconds.
constexpr Seconds usual_driver_timeout = 30;

Seconds driver_timeout(const Environment& environment) {
    const std::optional<std::string> text = lookup(environment, driver_timeout_variable);
    const Seconds timeout = text ? to_double(*text).value_or(0) : usual_driver_timeout;
    if (timeout > 0) return timeout;
    throw GpuFault(fmt::format("{} must be a number of seconds above 0", driver_timeout_variable));
}

GpuSurvey survey_in_time(const std::shared_ptr<GpuBackend>& backend, const GpuSearch& search) {
    using Outcome = std::variant<GpuSurvey, std::string>;
    const Seconds timeout = driver_timeout(search.environment);
    DriverThread<Outcome> thread([backend, search]() -> Outcome {
        try {
            return backend->survey(search);
        } catch (const std::exception& fault) {
            return fault.what();
        }
    });
    thread.ask();
    WakingClock clock;
    std::uint64_t progress = 0;
    for (Seconds last_progress = 0; clock.read() - last_progress < timeout;) {
        if (std::optional<Outcome> outcome = thread.take(0.1)) {
            if (const auto* fault = std::get_if<std::string>(&*outcome)) throw GpuFault(*fault);
            return std::get<GpuSurvey>(std::move(*outcome));
        }
        const std::uint64_t before = std::exchange(progress, backend->progress());
        if (progress != before) last_progress = clock.read();
    }
    throw GpuFault(fmt::format(
        "the GPUs' driver hangs: {} has not answered for {} s; have the node checked, raise {} if "
        "it is only slow, or set {}=-1 to run without GPUs",
        backend->driver(), timeout, driver_timeout_variable, cuda_devices));
}

/// The variable which says that this process was given GPUs; none if one says that it wants none.
std::optional<std::string> sign_of_gpus(const Environment& environment) {
    const auto list_in = [&](const char* name) { return DeviceList::in(environment, name); };
    for (const auto& list : {list_in(cuda_devices), list_in(hip_devices), list_in(rocr_devices)}) {
        if (list) return list->entries.empty() ? std::nullopt : std::optional(list->text());
    }
    if (const auto count = list_in("SLURM_GPUS_ON_NODE")) {
        const bool has_some = !count->entries.empty() && count->value != "0";
        return has_some ? std::optional(count->text()) : std::nullopt;
    }
    for (const auto& list : {list_in("SLURM_STEP_GPUS"), list_in("SLURM_JOB_GPUS")}) {
        if (list && !list->entries.empty()) return list->text();
    }
    return std::nullopt;
}

/// Where shares go by memory, MIG devices that are cut from one instance each report all its
/// memory.
void fit_shares_to_boards(std::vector<Gpu>& devices) {
    std::map<std::string, double> sums;
    for (const Gpu& device : devices) sums[device.board_uuid] += device.board_share;
    for (Gpu& device : devices) device.board_share /= std::max(1.0, sums[device.board_uuid]);
}

/// Power figures only guide a service's plans, so a GPU that is slow to report them goes without.
void add_power_figures(NodeGpus& gpus) {
    constexpr Seconds patience = 1;
    using Watts = std::pair<double, double>;
    std::map<std::string, DriverThread<Watts>> threads;
    for (const Gpu& gpu : gpus.usable) {
        const auto sensors = gpus.backends.at(gpu.board_uuid)->sensors_of(gpu.board_uuid, true);
        if (!sensors) continue;
        const auto read = [sensors = *sensors] {
            const auto watts = [](const Answer& microwatts) {
                return static_cast<double>(microwatts.value.value_or(0)) / 1e6;
            };
            return Watts(watts(sensors.limit_microwatts()), watts(sensors.microwatts()));
        };
        threads.try_emplace(gpu.board_uuid, read).first->second.ask();
    }
    const Seconds deadline = monotonic_seconds() + patience;
    for (auto& [board, thread] : threads) {
        const auto [limit, resting] = thread.take(deadline - monotonic_seconds()).value_or(Watts{});
        for (Gpu& gpu : gpus.usable) {
            if (gpu.board_uuid != board) continue;
            gpu.limit_watts = limit * gpu.board_share;
            gpu.resting_watts = resting * gpu.board_share;
        }
    }
}

void append(std::vector<std::string>& list, const std::vector<std::string>& more) {
    list.insert(list.end(), more.begin(), more.end());
}

NodeGpus survey_all_vendors(GpuSearch search) {
    NodeGpus gpus;
    std::vector<std::string> set_aside;
    std::vector<std::string> absences;
    const std::shared_ptr<GpuBackend> nvidia = nvidia_backend();
    for (const std::shared_ptr<GpuBackend>& backend : {nvidia, amd_backend()}) {
        const GpuSurvey found = survey_in_time(backend, search);
        gpus.usable.insert(gpus.usable.end(), found.usable.begin(), found.usable.end());
        append(gpus.reachable, found.reachable);
        append(gpus.fit_for_mps, found.fit_for_mps);
        for (const std::string& board : found.board_uuids) gpus.backends[board] = backend;
        append(set_aside, found.set_aside);
        if (!found.absence.empty()) absences.push_back(found.absence);
        if (backend == nvidia) gpus.lacks_nvml = !found.absence.empty();
        search.has_other_vendors |= !found.reachable.empty();
    }

    const std::string without = fmt::format("or set {}=-1 to run without GPUs", cuda_devices);
    if (gpus.usable.empty() && !set_aside.empty()) {
        throw GpuFault(fmt::format("no GPU can be used: {}; ask an administrator, {}",
                                   fmt::join(set_aside, ", and "), without));
    }
    if (const auto sign = sign_of_gpus(search.environment); sign && gpus.usable.empty()) {
        if (absences.empty()) absences.emplace_back("no driver shows one to this process");
        throw GpuFault(fmt::format(
            "{} says that there are GPUs, but none is found ({}); check nvidia-smi or rocm-smi "
            "there, give a container its GPUs, name NVML's library in BERTH_NVML_LIBRARY, {}",
            *sign, fmt::join(absences, "; "), without));
    }
    for (const std::string& cause : set_aside) {
        gpus.warnings.push_back(fmt::format("{}: {}, so it is not a slot", search.node, cause));
    }
    fit_shares_to_boards(gpus.usable);
    add_power_figures(gpus);
    return gpus;
}

}  // namespace

std::vector<std::string> NodeGpus::board_uuids() const {
    std::vector<std::string> uuids;
    uuids.reserve(backends.size());
    for (const auto& [uuid, backend] : backends) uuids.push_back(uuid);
    return uuids;
}

ReadActivity NodeGpus::activity_of(const std::string& uuid) const {
    const auto gpu = std::ranges::find(usable, uuid, &Gpu::uuid);
    return gpu != usable.end() ? backends.at(gpu->board_uuid)->activity_of(uuid) : ReadActivity{};
}

NodeGpus find_gpus(GpuSearch search) {
    try {
        return survey_all_vendors(std::move(search));
    } catch (const GpuFault& fault) {
        return {.refusal = fault.what()};
    }
}

}  // namespace berth::runtime
