#include "runtime/engine/tenants.hpp"

#include <algorithm>
#include <numeric>

namespace berth::runtime {

std::vector<int> Tenants::enter(SlotId slot, JobId job, double fraction,
                                std::optional<int> asked_cores) {
    std::vector<int> cores;
    if (const Slot& whole = cluster_->slots[slot]; fraction < 1 && whole.can_be_shared()) {
        constexpr double rounding = 0.05;  // so that 0.33 of 6 cores is 2
        const int part = std::max(1, static_cast<int>(fraction * whole.cores + rounding));
        cores = least_used_cores(slot, std::min(part, asked_cores.value_or(part)));
    }
    return on_[slot].emplace_back(Tenant{job, std::move(cores)}).cores;
}

std::vector<int> Tenants::least_used_cores(SlotId slot, int count) const {
    std::vector<int> users(static_cast<std::size_t>(cluster_->slots[slot].cores));
    for (const Tenant& tenant : on_[slot]) {
        for (const int core : tenant.cores) ++users[static_cast<std::size_t>(core)];
    }
    std::vector<int> cores(users.size());
    std::iota(cores.begin(), cores.end(), 0);
    std::ranges::stable_sort(cores, {},
                             [&](int core) { return users[static_cast<std::size_t>(core)]; });
    cores.resize(static_cast<std::size_t>(count));
    return cores;
}

void Tenants::leave(SlotId slot, JobId job) {
    std::erase_if(on_[slot], [&](const Tenant& tenant) { return tenant.job == job; });
}

std::optional<Utilised> Tenants::note_use(SlotId slot, JobId job, double busy_threads,
                                          Bytes ram_bytes) {
    double of_all = 0;
    for (Tenant& tenant : on_[slot]) {
        if (tenant.job == job) {
            tenant.busy_threads = busy_threads;
            tenant.ram_bytes = ram_bytes;
        }
        of_all += tenant.busy_threads;
    }
    const Slot& whole = cluster_->slots[slot];
    if (whole.gpu) return std::nullopt;
    return Utilised{job, {.busy = std::min(1.0, of_all / whole.cpu_threads)}, ram_bytes};
}

std::vector<Utilised> Tenants::events_of(SlotId slot, const Utilisation& use) const {
    std::vector<Utilised> events;
    events.reserve(on_[slot].size());
    for (const Tenant& tenant : on_[slot]) events.push_back({tenant.job, use, tenant.ram_bytes});
    return events;
}

}  // namespace berth::runtime
