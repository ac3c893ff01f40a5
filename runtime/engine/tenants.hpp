#pragma once

#include <optional>
#include <vector>

#include "policies/scheduling/events.hpp"

namespace berth::runtime {

/// Which jobs have a rank on each slot, and what each holds and uses of it.
class Tenants {
public:
    /// The cluster must outlive it.
    explicit Tenants(const Cluster& cluster) : cluster_(&cluster), on_(cluster.slots.size()) {}

    /// Returns the cores of the job's rank, by their places among the slot's, or none for all. A
    /// fraction of a slot gets that part of its cores, or `asked_cores` if that is fewer, and those
    /// are the least used.
    std::vector<int> enter(SlotId slot, JobId job, double fraction, std::optional<int> asked_cores);
    void leave(SlotId slot, JobId job);

    /// Notes the CPU seconds that the job's rank has lately used in a second, and its peak of host
    /// memory. On a slot with no GPU, that makes an event for the job.
    [[nodiscard]] std::optional<Utilised> note_use(SlotId slot, JobId job, double busy_threads,
                                                   Bytes ram_bytes);

    /// An event for each tenant of a slot whose GPU was used so.
    [[nodiscard]] std::vector<Utilised> events_of(SlotId slot, const Utilisation& use) const;

private:
    struct Tenant {
        JobId job{};
        std::vector<int> cores;
        double busy_threads = 0;
        Bytes ram_bytes = 0;
    };

    [[nodiscard]] std::vector<int> least_used_cores(SlotId slot, int count) const;

    const Cluster* cluster_;
    IdVector<SlotId, std::vector<Tenant>> on_;
};

}  // namespace berth::runtime
