#include "policies/scheduling/ready_queue.hpp"

#include <numeric>

namespace berth {
namespace {

/// A job is overdue after waiting this many times its own length.
constexpr double patience = 8;

}  // namespace

void ReadyQueue::insert(JobId id, Time now) {
    const JobProgress& job = job_states_->jobs[id];
    const Entry entry{ranking_->key(id, now),
                      job.waiting_since + patience * ranking_->scale_of(id, now)};
    entries_[id] = entry;
    lanes_[job.request.demand].insert(entry.key);
    if (!entry.key.is_overdue) by_due_.emplace(entry.due, id);
}

void ReadyQueue::erase(JobId id) {
    const Entry entry = entries_.extract(id).mapped();
    const auto lane = lanes_.find(job_states_->jobs[id].request.demand);
    lane->second.erase(entry.key);
    if (lane->second.empty()) lanes_.erase(lane);
    by_due_.erase({entry.due, id});
}

void ReadyQueue::push(JobId id, Time now) {
    job_states_->jobs[id].waiting_since = now;
    ranking_->note_ready();
    insert(id, now);
}

void ReadyQueue::serve(JobId id, Time now) {
    JobProgress& job = job_states_->jobs[id];
    erase(id);
    if (job.favoured_until == never) job.favoured_until = now + ranking_->scale_of(id, now);
    latest_arrival_served_ = std::max(latest_arrival_served_, job.submitted);
}

std::optional<QueueKey> ReadyQueue::key_of(JobId id) const {
    const auto entry = entries_.find(id);
    return entry != entries_.end() ? std::optional(entry->second.key) : std::nullopt;
}

void ReadyQueue::redirect(JobId id, PoolId pool, double slowdown, Time now) {
    JobProgress& job = job_states_->jobs[id];
    erase(id);
    job.request.demand.pool = pool;
    job.planned_slowdown = static_cast<float>(slowdown);
    insert(id, now);
}

void ReadyQueue::refresh(Time now) {
    if (ranking_->is_refresh_due(size())) {
        revise(now, [](const std::vector<JobId>& /*as they are*/) {});
    }
}

void ReadyQueue::revise(Time now, const std::function<void(const std::vector<JobId>&)>& change) {
    std::vector<JobId> waiting;
    waiting.reserve(size());
    for (const auto& [id, entry] : entries_) waiting.push_back(id);
    change(waiting);
    ranking_->refresh(waiting, now);
    lanes_.clear();
    by_due_.clear();
    for (const JobId id : waiting) insert(id, now);
}

std::size_t ReadyQueue::favoured_slots(Time now) const {
    std::size_t held = 0;
    for (const JobId id : favoured_) {
        const JobProgress& job = job_states_->jobs[id];
        if (job.favoured_until > now) held += job.request.demand.slots;
    }
    return held;
}

bool ReadyQueue::may_favour_next(Time now, std::size_t held, std::size_t slot_count) const {
    if (by_due_.empty() || by_due_.begin()->first > now) return false;
    const JobProgress& job = job_states_->jobs[by_due_.begin()->second];
    // Once arrivals have ceased, every job's turn comes by itself.
    const bool is_still_overtaken = latest_arrival_served_ > std::midpoint(job.waiting_since, now);
    return is_still_overtaken && (held == 0 || 2 * (held + job.request.demand.slots) <= slot_count);
}

void ReadyQueue::favour_overdue(Time now, std::size_t slot_count) {
    std::erase_if(favoured_, [&](JobId id) { return job_states_->jobs[id].favoured_until <= now; });
    for (std::size_t held = favoured_slots(now); may_favour_next(now, held, slot_count);) {
        const JobId id = by_due_.begin()->second;
        JobProgress& job = job_states_->jobs[id];
        // The job's length may have been revised since it was queued.
        const bool is_overdue = job.waiting_since + patience * ranking_->scale_of(id, now) <= now;
        erase(id);
        if (is_overdue) {
            job.favoured_until = never;
            job.forget_plan();
            favoured_.push_back(id);
            held += job.request.demand.slots;
        }
        insert(id, now);
    }
}

}  // namespace berth
