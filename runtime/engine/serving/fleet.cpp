#include "runtime/engine/serving/fleet.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

#include "base/text.hpp"
#include "runtime/jobs/contract.hpp"
#include "runtime/jobs/job_secrets.hpp"

namespace berth::runtime {
namespace {

/// A replica whose connection is lost may be dying, and its own exit would say more than the loss.
constexpr Seconds time_to_die = 1;

/// A signal to the whole allocation may end a replica before the service hears of it.
constexpr Seconds time_to_hear_of_a_stop = 0.5;

/// The waits before another replica is started, after one has failed to start.
constexpr Seconds pause_before_a_retry = 1;
constexpr Seconds pause_while_others_serve = 30;

}  // namespace

void Fleet::begin_step(Time now) {
    now_ = now;
    next_job_ = jobs_->size();
    for (; !losses_.empty() && losses_.front().first <= now; losses_.pop_front()) {
        if (!is_shutting_down_) warn(losses_.front().second);
    }
    // A job that the scheduler did start moves on with this step's events.
    for (auto& [job, replica] : replicas_) {
        if (replica.stage == Stage::submitted) replica.stage = Stage::blocked;
    }
}

void Fleet::steer(const DeploymentPlan& plan) {
    std::vector<ReplicaJob*> surplus;
    for (std::size_t candidate = 0; candidate < plan.size(); ++candidate) {
        std::ranges::copy(match(candidate, plan[candidate]), std::back_inserter(surplus));
    }
    retire_some(surplus);
    for (auto& [job, replica] : replicas_) {
        if (replica.stage == Stage::retiring && now_ >= replica.lost_at + time_to_die) {
            stop(replica);
        }
    }
}

std::vector<Fleet::ReplicaJob*> Fleet::match(std::size_t candidate, const Use& use) {
    std::vector<ReplicaJob*> present;
    bool may_start =
        candidates_->all[candidate].fault.empty() && now_ >= candidates_->all[candidate].retry_at;
    for (auto& [job, replica] : replicas_) {
        if (replica.candidate != candidate) continue;
        if (replica.stage <= Stage::serving) present.push_back(&replica);
        may_start &= replica.was_ready || !replica.loss;  // a failed start is judged first
    }
    // The replicas that are furthest on are the ones to keep.
    std::ranges::stable_sort(present, std::greater{}, &ReplicaJob::stage);
    if (may_start) {
        for (std::size_t jobs = present.size(); jobs < use.jobs; ++jobs) add_job(candidate);
    }
    std::vector<ReplicaJob*> surplus;
    for (std::size_t i = 0; i < present.size(); ++i) {
        ReplicaJob& replica = *present[i];
        if (i >= use.jobs && !replica.sharing) {
            stop(replica);
        } else if (i >= use.jobs) {
            surplus.push_back(&replica);
        } else if (replica.stage == Stage::serving &&
                   std::exchange(replica.sharing, use.sharing) != use.sharing) {
            front_end_->use(replica.connection, use.sharing);
        }
    }
    return surplus;
}

void Fleet::retire_some(const std::vector<ReplicaJob*>& surplus) {
    std::vector<std::size_t> kinds;
    kinds.reserve(surplus.size());
    for (const ReplicaJob* replica : surplus) {
        kinds.push_back(candidates_->all[replica->candidate].kind);
    }
    const std::vector<std::size_t> leavers = replacement_.choose_leavers(counts(), kinds);
    // Before any replica leaves, or the front end would refuse requests in between.
    if (routing_.is_switching != replacement_.is_switching()) route(routing_);
    for (const std::size_t i : leavers) {
        surplus[i]->stage = Stage::retiring;
        front_end_->retire(surplus[i]->connection);
    }
}

void Fleet::route(Routing routing) {
    routing_ = std::move(routing);
    routing_.is_switching = replacement_.is_switching();
    front_end_->follow(routing_);
}

/// A job that has ended is used again, so that a service's jobs stay few however often it scales.
void Fleet::add_job(std::size_t candidate) {
    for (auto& [job, replica] : replicas_) {
        if (replica.candidate != candidate || replica.stage != Stage::ended) continue;
        replica = {job, candidate};
        commands_->emplace_back(Revive{job});
        return;
    }
    const auto job = id_at<JobId>(next_job_++);
    replicas_[job] = {job, candidate};
    const ReplicaCandidate& its = candidates_->all[candidate];
    commands_->emplace_back(Submit{{names_.next_job(its.replica)}});
    commands_->emplace_back(
        record::ReplicaRow{job, candidates_->variant_of(its), candidates_->kinds[its.kind].name});
}

void Fleet::stop(ReplicaJob& replica) {
    if (replica.stage >= Stage::starting) front_end_->detach(replica.connection);
    replica.stage = Stage::stopping;
    // The cause of a lost connection may quote the replica's answer, and so its secrets.
    if (replica.loss) replica.loss = masked_output((*jobs_)[replica.job].spec, *replica.loss);
    commands_->emplace_back(
        replica.loss
            ? Cancel{{replica.job}, record::EndReason::given_up, on_one_line(*replica.loss)}
            : Cancel{{replica.job},
                     record::EndReason::released,
                     "the service has no more need of it"});
}

void Fleet::stop_all(const std::string& failure) {
    for (auto& [job, replica] : replicas_) {
        if (replica.stage >= Stage::stopping) continue;
        if (replica.was_ready) {
            replica.loss.reset();
        } else if (!failure.empty() && replica.stage == Stage::starting) {
            replica.loss = "the service failed before it was ready";
        }
        stop(replica);
    }
}

void Fleet::on_started(const AttemptStarted& event) {
    const auto found = replicas_.find(event.job.job);
    if (found == replicas_.end() || found->second.stage != Stage::blocked) return;
    ReplicaJob& replica = found->second;
    replica.stage = Stage::starting;
    replica.connection = id_at<ConnectionId>(++connections_made_);
    const SlotId slot = event.slots.front();
    const ReplicaCandidate& candidate = candidates_->all[replica.candidate];
    const VariantTable& table = candidates_->table_of(candidate);
    front_end_->attach(
        {replica.connection,
         table.deployment.variant,
         {replica_address(*cluster_, slot), event.port, candidates_->spec().replica_token},
         table.model_name,
         table.sharings,
         candidate.models,
         !table.is_built_in && !table.allows_unauthenticated,
         replica.candidate,
         candidates_->kinds[candidate.kind].name,
         table.most_open,
         candidates_->all.size() > 1 && candidate.models.empty()});
}

void Fleet::on_ended(const record::JobRow& job, const std::string& cause) {
    const auto found = replicas_.find(job.job);
    if (found == replicas_.end()) return;
    ReplicaJob& replica = found->second;
    const bool has_failed = replica.stage == Stage::starting || replica.stage == Stage::serving ||
                            replica.loss.has_value();
    if (has_failed && !is_shutting_down_) {
        on_failure(replica, replica.stage == Stage::stopping ? replica.loss.value_or("") : cause);
    }
    if (replica.connection != ConnectionId{}) front_end_->detach(replica.connection);
    // A job that was lost with its slot is queued again, unless the fleet has cancelled it since.
    const Stage if_queued = replica.stage == Stage::stopping ? Stage::stopping : Stage::blocked;
    replica = {job.job, replica.candidate,
               job.state == JobState::queued ? if_queued : Stage::ended};
}

/// A replica that had been serving is simply replaced. One that never was counts against its
/// candidate.
void Fleet::on_failure(const ReplicaJob& replica, const std::string& cause) {
    ReplicaCandidate& candidate = candidates_->all[replica.candidate];
    const std::string& name = (*jobs_)[replica.job].spec.name;
    if (replica.was_ready) {
        losses_.emplace_back(
            now_ + time_to_hear_of_a_stop,
            on_one_line(
                fmt::format("replica {} was lost, and others take its requests: {}", name, cause)));
        return;
    }
    if (now_ < candidate.retry_at) return;  // starts that fail together count as one
    candidate.retry_at = now_ + pause_before_a_retry;
    if (++candidate.failed_starts <= candidates_->table_of(candidate).retries) return;
    const auto is_serving_sibling = [&](const auto& entry) {
        return entry.second.candidate == replica.candidate && entry.second.stage == Stage::serving;
    };
    if (std::ranges::any_of(replicas_, is_serving_sibling)) {
        candidate.retry_at = now_ + pause_while_others_serve;
        warn(on_one_line(fmt::format("replica {} did not start: {}", name, cause)));
        return;
    }
    candidate.fault = on_one_line(fmt::format("variant \"{}\" does not start on {}: {}",
                                              candidates_->variant_of(candidate),
                                              candidates_->kinds[candidate.kind].name, cause));
    warn(candidate.fault);
}

/// On several nodes a later replica may be a remote one, so the service refuses at its start.
void Fleet::on_exposure(const ReplicaCandidate& candidate, Exposure exposure) {
    const std::string problem = fmt::format("variant \"{}\" answers requests that lack its token",
                                            candidates_->variant_of(candidate));
    constexpr std::string_view remedy =
        "make its command require \"Authorization: Bearer $BERTH_REPLICA_TOKEN\", or give the "
        "variant allow_unauthenticated = true";
    if (exposure == Exposure::network || cluster_->nodes.size() > 1) {
        refusal_ = fmt::format("{}, so anyone on the network could call it; {}", problem, remedy);
    } else if (exposed_tables_.insert(candidate.table).second) {
        warn(fmt::format("{}, so other users of this node can call it; {}", problem, remedy));
    }
}

void Fleet::on(const Profiled& event) {
    ReplicaJob* const replica = replica_on(event.connection);
    if (replica == nullptr || replica->stage != Stage::starting) return;
    replica->stage = Stage::serving;
    replica->was_ready = true;
    ReplicaCandidate& candidate = candidates_->all[replica->candidate];
    if (event.exposure != Exposure::nobody) on_exposure(candidate, event.exposure);
    candidate.failed_starts = 0;
    if (candidate.models.empty()) candidate.models = event.models;
    double& accuracy = candidates_->accuracies[candidates_->table_of(candidate).deployment.variant];
    const auto stated = event.metadata.figures.find("accuracy");
    if (std::isnan(accuracy) && stated != event.metadata.figures.end()) accuracy = stated->second;
}

void Fleet::on(const ConnectionLost& event) {
    ReplicaJob* const replica = replica_on(event.connection);
    if (replica == nullptr || replica->stage >= Stage::stopping) return;
    replica->stage = Stage::retiring;
    replica->loss = event.cause;
    replica->lost_at = now_;
}

void Fleet::on(const ConnectionRetired& event) {
    ReplicaJob* const replica = replica_on(event.connection);
    if (replica != nullptr && replica->stage == Stage::retiring) stop(*replica);
}

void Fleet::on(const LatencyCorrected& event) {
    if (const ReplicaJob* replica = replica_on(event.connection)) {
        candidates_->all[replica->candidate].models[event.sharing] = event.model;
    }
}

bool Fleet::has_unfinished_jobs() const {
    return std::ranges::any_of(
        replicas_, [](const auto& entry) { return entry.second.stage != Stage::ended; });
}

Fleet::ReplicaJob* Fleet::replica_on(ConnectionId connection) {
    const auto found = std::ranges::find(replicas_, connection,
                                         [](const auto& entry) { return entry.second.connection; });
    return found == replicas_.end() ? nullptr : &found->second;
}

ReplicaCounts Fleet::counts() const {
    ReplicaCounts counts{.blocked = std::vector<std::size_t>(candidates_->kinds.size())};
    for (const auto& [job, replica] : replicas_) {
        switch (replica.stage) {
            case Stage::submitted: ++counts.submitted; break;
            case Stage::blocked: ++counts.blocked[candidates_->all[replica.candidate].kind]; break;
            case Stage::starting: ++counts.starting; break;
            case Stage::serving: ++counts.serving; break;
            case Stage::retiring:
            case Stage::stopping: ++counts.leaving; break;
            case Stage::ended: break;
        }
    }
    return counts;
}

}  // namespace berth::runtime
