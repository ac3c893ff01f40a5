#include "runtime/workers/renumbering.hpp"

#include <algorithm>

#include "base/codec.hpp"
#include "base/overloaded.hpp"

namespace berth::runtime {

Renumbering::Renumbering(const record::RunState& past)
    : leg_(id_at<LegId>(past.legs.size())),
      slots_before_(past.slots.size()),
      meters_before_(past.meter_count),
      pools_before_(past.pool_count),
      job_count_(past.jobs.size()) {
    for (const record::JobHistory& job : past.jobs) earlier_jobs_[job.row.name] = job.row.job;
}

bool Renumbering::add_job(const std::string& name) {
    const auto earlier = earlier_jobs_.find(name);
    const bool is_new = earlier == earlier_jobs_.end();
    const JobId id = is_new ? id_at<JobId>(job_count_++) : earlier->second;
    if (!jobs_.empty() && index_of(*std::prev(jobs_.end())) + 1 != index_of(id)) {
        breaks_.push_back(jobs_.size());
    }
    jobs_.add(id);
    return is_new;
}

std::vector<JobRange> Renumbering::unbroken_parts(JobRange jobs) const {
    std::vector<JobRange> parts;
    for (auto next = std::ranges::upper_bound(breaks_, jobs.first);
         next != breaks_.end() && *next < jobs.last; ++next) {
        parts.push_back({std::exchange(jobs.first, *next), *next});
    }
    parts.push_back(jobs);
    return parts;
}

void Renumbering::apply(record::Row& row) const {
    const auto renumber = Overloaded{
        [&](LegId& leg) { leg = leg_; },
        [&](JobId& job) { job = jobs_[job]; },
        [&](SlotId& slot) { slot = id_at<SlotId>(slots_before_ + index_of(slot)); },
        [&](MeterId& meter) { meter = id_at<MeterId>(meters_before_ + index_of(meter)); },
        [&](PoolId& pool) { pool = id_at<PoolId>(pools_before_ + index_of(pool)); },
        [](auto& /*no id*/) {},
    };
    std::visit([&](auto& held) { for_each_field(held, renumber); }, row);
}

}  // namespace berth::runtime
