#pragma once

#include <map>
#include <set>
#include <tuple>
#include <vector>

#include "policies/placement/batch.hpp"
#include "policies/placement/free_slots.hpp"
#include "policies/scheduling/job.hpp"

namespace berth {

/// The jobs that wait only for slots, which decides who starts but not where.
///
/// The order is by priority, then longest estimate first (which ends a fixed pile soonest), then
/// by id. A job that does not fit is overtaken by those of its own priority, but holds back
/// lower ones that could take its slots.
class ReadyQueue {
public:
    explicit ReadyQueue(const Cluster& cluster) : cluster_(&cluster) {}

    void push(JobId job, const JobRequest& request);

    /// Removes the jobs that can start now, and takes packed slots for them from `free`.
    [[nodiscard]] std::vector<Placement> admit(FreeSlots& free);

private:
    struct Entry {
        int priority;
        Seconds estimate;
        JobId job;
        ClassId job_class;

        bool operator<(const Entry& other) const {
            return std::tie(other.priority, other.estimate, job) <
                   std::tie(priority, estimate, other.job);
        }
    };

    [[nodiscard]] bool pools_overlap(PoolId first, PoolId second) const;

    const Cluster* cluster_;
    /// When one job does not fit, none with its demand does, so a decision never walks the queue.
    std::map<Demand, std::set<Entry>> by_demand_;
};

}  // namespace berth
