#include "runtime/jobs/launch_builder.hpp"

#include <sys/statvfs.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "base/descriptor.hpp"
#include "runtime/devices/control_groups.hpp"
#include "runtime/jobs/scrub.hpp"
#include "runtime/jobs/threads.hpp"

namespace berth::runtime {
namespace {

/// With the plugin, NCCL takes 34 MB of /dev/shm for each rank, and crashes if that runs out.
constexpr std::uint64_t least_shared_memory_for_profiler = std::uint64_t{256} << 20U;

/// The threads, among `cpus`, of those of their cores on this machine whose places are wanted.
CpuList threads_of_cores(const CpuList& cpus, const auto& is_wanted) {
    std::map<std::string, int> places;
    CpuList threads;
    for (const int cpu : cpus) {
        const std::string core =
            read_system_file(
                fmt::format("/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list", cpu))
                .value_or(std::to_string(cpu));
        const int place = places.try_emplace(core, static_cast<int>(places.size())).first->second;
        if (is_wanted(place)) threads.push_back(cpu);
    }
    return threads;
}

/// The threads, among `cpus`, that the plan's rank is bound to.
CpuList bound_cpus(const RankPlan& plan, const CpuList& cpus) {
    CpuList own;
    for (const CorePart& part : plan.tenancy.core_parts) {
        const auto is_its = [&](int place) { return std::ranges::count(part.cores, place) > 0; };
        std::ranges::copy(threads_of_cores(part.slot_cpus, is_its), std::back_inserter(own));
    }
    if (!own.empty()) return own;
    if (plan.most_cores == 0) return cpus;
    return threads_of_cores(cpus, [&](int place) { return place < plan.most_cores; });
}

bool has_room_for_profiler() {
    struct statvfs shared{};
    return statvfs("/dev/shm", &shared) == 0 &&
           std::uint64_t{shared.f_bavail} * shared.f_frsize >= least_shared_memory_for_profiler;
}

/// As Launch::environment. Of the changes to one variable, the last wins.
std::string environment_block(const Environment& base, std::vector<const Variable*> changes) {
    std::string block;
    const auto add = [&](const std::string& name, const std::string& value) {
        // A null character inside a value would begin another entry.
        block.append(name).append("=").append(value, 0, value.find('\0')).push_back('\0');
    };
    std::ranges::stable_sort(changes, {}, &Variable::name);
    auto inherited = base.begin();
    for (std::size_t i = 0; i < changes.size(); ++i) {
        const auto& [name, value] = *changes[i];
        if (i + 1 < changes.size() && changes[i + 1]->name == name) continue;
        for (; inherited != base.end() && inherited->first <= name; ++inherited) {
            if (inherited->first != name) add(inherited->first, inherited->second);
        }
        if (value) add(name, *value);
    }
    for (; inherited != base.end(); ++inherited) add(inherited->first, inherited->second);
    return block;
}

}  // namespace

LaunchBuilder::LaunchBuilder(Environment inherited)
    : inherited_(std::move(inherited)),
      cpu_quota_(cpu_quota(lookup(inherited_, "BERTH_SYSFS_ROOT").value_or("/sys"),
                           own_control_groups())) {}

Launch LaunchBuilder::build(RankPlan plan, const CpuList& slot_cpus, int slot_cores) {
    const CpuList& cpus = plan.cpus.empty() ? slot_cpus : plan.cpus;
    const int threads = threads_for(plan, plan.cores > 0 ? plan.cores : slot_cores);
    const std::array paths{
        Variable{"PWD", plan.cwd}, Variable{"BERTH_JOB_DIR", plan.job_dir},
        Variable{"BERTH_REPORT", plan.log_stem + record::log_ending::report},
        Variable{"TORCHELASTIC_ERROR_FILE", plan.log_stem + record::log_ending::torch_error}};
    std::vector<const Variable*> changes;
    changes.reserve(paths.size() + plan.variables.size());
    for (const Variable& variable : paths) changes.push_back(&variable);
    for (const Variable& variable : plan.variables) changes.push_back(&variable);

    std::string environment = environment_block(base_for(plan, threads), std::move(changes));
    return {.argv = std::move(plan.argv),
            .environment = std::move(environment),
            .cwd = std::move(plan.cwd),
            .cpus = bound_cpus(plan, cpus),
            .job_dir = std::move(plan.job_dir),
            .log_stem = std::move(plan.log_stem),
            .other_job_dirs = std::move(plan.other_job_dirs),
            .links = std::move(plan.links),
            .spares_folder = std::move(plan.spares_folder),
            .stop_signal = plan.stop_signal,
            .stops_whole_group = plan.stops_whole_group,
            .stall_timeout = plan.stall_timeout,
            .snapshot = std::move(plan.snapshot),
            .reports_use = plan.tenancy.reports_use};
}

/// A CPU quota is shared out as the node's cores are, but a rank that asked for cores comes first.
int LaunchBuilder::threads_for(const RankPlan& plan, int cores) const {
    const bool has_asked = plan.asked_cores > 0;
    const double own = has_asked ? plan.asked_cores : cores;
    const double share =
        has_asked ? cpu_quota_ : cpu_quota_ * own / std::max<double>(own, plan.node_cores);
    return static_cast<int>(std::max(1.0, std::min(own, share)));
}

const Environment& LaunchBuilder::base_for(const RankPlan& plan, int threads) {
    const bool has_asked = plan.asked_cores > 0;
    const bool is_profiled = plan.nccl_profiler && has_room_for_profiler();
    const auto key = std::tie(plan.keep_env, threads, has_asked, is_profiled);
    if (key == base_key_) return base_;
    base_key_ = key;
    base_ = scrubbed(inherited_, plan.keep_env);
    fit_threads(base_, threads, plan.keep_env);
    if (has_asked) base_["OMP_NUM_THREADS"] = std::to_string(threads);
    base_.try_emplace("PYTHONUNBUFFERED", "1");
    base_.try_emplace("TORCH_NCCL_ASYNC_ERROR_HANDLING", "1");
    if (is_profiled) base_.try_emplace("NCCL_PROFILER_PLUGIN", beside_berth(nccl_profiler_plugin));
    return base_;
}

}  // namespace berth::runtime
