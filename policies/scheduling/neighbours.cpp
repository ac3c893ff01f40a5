#include "policies/scheduling/neighbours.hpp"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

namespace berth {
namespace {

/// A GPU that is less busy than this, before its job's first step, waits for the job to load.
constexpr double loading_gpu = 0.05;

/// Among many neighbours, the noise in their speeds outweighs what one more adds.
constexpr double unhindered = 0.9;

/// A job that adds nothing still keeps out a better partner.
constexpr double worth_of_a_place = 0.05;
constexpr Seconds least_unknown_length = 3600;

/// A job that has shown no steps for this long since it got going is taken to have none.
constexpr Seconds longest_wait_for_steps = 5;

constexpr double least_pace = 0.02;
constexpr double weight_of_a_new_step = 0.3;

}  // namespace

Sharer Neighbours::sharer_of(JobId id) const {
    const JobRequest& request = job_states_->jobs[id].request;
    return {request.kind, request.job_class};
}

std::vector<Sharer> Neighbours::sharers_of(const Group& group) const {
    std::vector<Sharer> sharers;
    sharers.reserve(group.jobs.size() + 1);
    for (const JobId id : group.jobs) sharers.push_back(sharer_of(id));
    return sharers;
}

bool Neighbours::has_neighbours(JobId id) const {
    const auto tenant = tenants_.find(id);
    return tenant != tenants_.end() && groups_.at(tenant->second.slot).jobs.size() > 1;
}

bool Neighbours::is_ready_to_host(JobId id) const {
    const KindId kind = sharer_of(id).kind;
    const Tenant& tenant = tenants_.at(id);
    const DeviceId device = estimates_->devices().of(tenant.slot);
    const auto shows_steps = shows_steps_.find(kind);
    const bool has_no_steps = shows_steps != shows_steps_.end() && !shows_steps->second;
    const bool knows_use = speeds_.appetite_of(kind) != nullptr;
    if (speeds_.has_table() || (has_no_steps && knows_use)) return true;
    return speeds_.knows_step_alone(device, kind) && (knows_use || tenant.used_at == never);
}

void Neighbours::enter(JobId id, Time now) {
    const JobProgress& job = job_states_->jobs[id];
    if (!job.request.demand.shares) return;
    leave(id, now);
    const SlotId slot = job.slots.front();
    tenants_[id] = {slot};
    Group& group = groups_[slot];
    group.jobs.push_back(id);
    if (speeds_.has_table()) group.proven = group.jobs.size();
    group.regrouped_at = now;
    note_change(slot, now);
}

void Neighbours::leave(JobId id, Time now) {
    const auto tenant = tenants_.extract(id);
    if (!tenant) return;
    const SlotId slot = tenant.mapped().slot;
    Group& group = groups_.at(slot);
    const auto place = std::ranges::find(group.jobs, id);
    if (group.proven > 1 && std::cmp_less(place - group.jobs.begin(), group.proven)) --group.proven;
    group.jobs.erase(place);
    group.regrouped_at = now;
    verdicts_.others.erase(id);
    std::erase(verdicts_.losers, id);
    if (group.jobs.empty()) {
        groups_.erase(slot);
        changed_.erase(slot);
    } else {
        note_change(slot, now);
    }
}

void Neighbours::note_start(JobId id, Time now) {
    if (const auto tenant = tenants_.find(id); tenant != tenants_.end()) {
        note_change(tenant->second.slot, now);
    }
}

void Neighbours::note_success(JobId id) {
    if (tenants_.contains(id)) {
        has_news_ |= shows_steps_.try_emplace(sharer_of(id).kind, false).second;
    }
}

void Neighbours::note_out_of_memory(JobId id) {
    if (!has_neighbours(id)) return;
    const SlotId slot = tenants_.at(id).slot;
    speeds_.note_misfit(estimates_->devices().of(slot), sharers_of(groups_.at(slot)));
}

void Neighbours::note_change(SlotId slot, Time now) {
    Group& group = groups_.at(slot);
    group.changed_at = now;
    group.use.reset();
    for (const JobId id : group.jobs) tenants_.at(id).together.reset();
    set_paces(slot, now, now);
    changed_.insert(slot);
}

void Neighbours::set_paces(SlotId slot, Time now, Time since) {
    const Group& group = groups_.at(slot);
    const GroupForecast forecast =
        speeds_.forecast(estimates_->devices().of(slot), sharers_of(group));
    for (std::size_t i = 0; i < group.jobs.size(); ++i) {
        JobProgress& job = job_states_->jobs[group.jobs[i]];
        if (job.is_running()) {
            job.correct_pace(now, std::max(least_pace, forecast.speeds[i]), since);
        }
    }
}

void Neighbours::note_steps_of(KindId kind, const Group& group) {
    const auto [known, is_new] = shows_steps_.try_emplace(kind, false);
    if (std::exchange(known->second, true)) return;
    if (!is_new) late_steppers_.insert(kind);
    if (group.jobs.size() == 1 && group.use) speeds_.note_first_steps(kind, group.use->busy);
}

bool Neighbours::observe(Time now, const StepTimes& step_times) {
    const JobId id = step_times.job;
    const auto entry = tenants_.find(id);
    if (entry == tenants_.end()) return true;
    if (step_times.compute_seconds.empty()) return false;
    Tenant& tenant = entry->second;
    const Group& group = groups_.at(tenant.slot);
    const bool is_alone = group.jobs.size() == 1;

    // Until its first steps, a newcomer was only loading, and hindered nobody.
    const bool is_first = !tenant.reported_at;
    const Time opened = tenant.reported_at.value_or(job_states_->jobs[id].started);
    tenant.reported_at = now;
    note_steps_of(sharer_of(id).kind, group);
    const bool spans_a_change = opened < group.changed_at;
    if (is_first && !is_alone) note_change(tenant.slot, now);
    if (spans_a_change) return false;

    const PhaseStep step{step_times.phase, step_times.compute_seconds.front()};
    if (!is_alone) {
        tenant.together = step;
        measure(tenant.slot, now);
        return false;
    }
    const bool was_ready = is_ready_to_host(id);
    const bool goes_on = tenant.alone && tenant.alone->phase == step.phase;
    tenant.alone = {step.phase,
                    goes_on ? std::lerp(tenant.alone->seconds, step.seconds, weight_of_a_new_step)
                            : step.seconds};
    speeds_.observe_alone(estimates_->devices().of(tenant.slot), sharer_of(id).kind, id, step);
    has_news_ |= !was_ready && is_ready_to_host(id);
    if (!was_ready) changed_.insert(tenant.slot);
    return true;
}

void Neighbours::measure(SlotId slot, Time now) {
    const Group& group = groups_.at(slot);
    std::vector<GroupSpeeds::SharedStep> steps;
    for (const JobId id : group.jobs) {
        const std::optional<PhaseStep>& alone = tenants_.at(id).alone;
        const std::optional<PhaseStep>& together = tenants_.at(id).together;
        if (!together) return;
        const bool compares = alone && alone->phase == together->phase;
        steps.push_back({sharer_of(id).kind, *together,
                         compares ? std::optional(alone->seconds) : std::nullopt});
    }
    for (const JobId id : group.jobs) tenants_.at(id).together.reset();
    const DeviceId device = estimates_->devices().of(slot);
    speeds_.observe_together(device, std::move(steps));
    set_paces(slot, now, group.is_on_trial() ? group.regrouped_at : now);
    if (group.is_on_trial()) judge(slot, now);
}

void Neighbours::judge(SlotId slot, Time now) {
    Group& group = groups_.at(slot);
    has_news_ = true;
    changed_.insert(slot);
    const auto [first_to_go, loss] = weigh_up(group, estimates_->devices().of(slot));
    const std::size_t known = verdicts_.losers.size();
    for (const JobId id : std::span(group.jobs).subspan(first_to_go)) {
        if (is_worth_parting(id, loss, now)) verdicts_.losers.push_back(id);
    }
    if (verdicts_.losers.size() > known) return;
    verdicts_.others.insert(group.jobs.back());
    group.proven = group.jobs.size();
}

/// All the newcomers go at once if the slot does less than one job would alone. They also do if
/// they joined a job that seemed to show no steps, so that it can be measured alone after all.
Neighbours::Finding Neighbours::weigh_up(const Group& group, DeviceId device) {
    const std::vector<Sharer> sharers = sharers_of(group);
    const GroupForecast all = speeds_.forecast(device, sharers);
    if (all.basis != GroupForecast::Basis::measurement) {
        const KindId host = sharers.front().kind;
        const bool was_too_soon =
            late_steppers_.contains(host) && !speeds_.knows_step_alone(device, host);
        return {was_too_soon ? group.proven : sharers.size()};
    }
    const double before =
        speeds_.forecast(device, std::span(sharers).first(sharers.size() - 1)).gain();
    if (all.beats(before) || all.gain() >= unhindered * static_cast<double>(sharers.size())) {
        return {sharers.size()};
    }
    if (all.gain() < 1) speeds_.note_loss(sharers);
    return {all.gain() < 1 ? group.proven : sharers.size() - 1, std::max(before, 1.0) - all.gain()};
}

/// A job that shows its first steps only after hours must not lose those hours for a little speed.

bool Neighbours::is_worth_parting(JobId id, double loss, Time now) const {
    const JobProgress& job = job_states_->jobs[id];
    const Seconds done = job.work_at(now);
    const Seconds left =
        estimates_->length_of(job).value_or(2 * done + least_unknown_length) - done;
    return job.request.checkpoints || done < std::max(loss, worth_of_a_place) * left / job.pace;
}

void Neighbours::observe(Time now, const Utilised& utilised) {
    const auto entry = tenants_.find(utilised.job);
    if (entry == tenants_.end()) return;
    Tenant& tenant = entry->second;
    Group& group = groups_.at(tenant.slot);
    const Time opened = std::exchange(tenant.used_at, now);
    const bool is_on_gpu = estimates_->model().cluster.slots[tenant.slot].gpu.has_value();
    const bool is_loading = is_on_gpu && !tenant.reported_at && utilised.use.busy < loading_gpu;
    const bool spans_a_change =
        (opened == never ? job_states_->jobs[utilised.job].started : opened) < group.changed_at;
    if (is_loading || spans_a_change) return;

    if (group.jobs.size() == 1) {
        const bool was_ready = is_ready_to_host(utilised.job);
        speeds_.observe_alone(sharer_of(utilised.job).kind, utilised.use, utilised.ram_bytes);
        tenant.busy_from = std::min(tenant.busy_from, now);
        if (now >= tenant.busy_from + longest_wait_for_steps) {
            shows_steps_.try_emplace(sharer_of(utilised.job).kind, false);
        }
        has_news_ |= !was_ready && is_ready_to_host(utilised.job);
    }
    // A slot that has calmed down, as after its jobs' start, may have room for more.
    has_news_ |= !group.use || utilised.use.busy < group.use->busy - 2 * loading_gpu;
    group.use = utilised.use;
    changed_.insert(tenant.slot);
}

}  // namespace berth
