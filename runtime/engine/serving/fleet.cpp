#include "runtime/engine/serving/fleet.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/text.hpp"
#include "runtime/jobs/contract.hpp"
#include "runtime/jobs/job_secrets.hpp"

namespace berth::runtime {
namespace {

/// A job that the scheduler has not started by then is short of a slot.
constexpr Seconds time_to_be_placed = 0.15;

/// If a replica is dying, its own exit says more than the connection's loss.
constexpr Seconds time_to_die = 1;

/// After a start that failed.
constexpr Seconds pause_before_a_retry = 1;
constexpr Seconds pause_while_others_serve = 30;

constexpr std::size_t serving_for_each_that_leaves = 4;

}  // namespace

void Fleet::steer(const DeploymentPlan& plan) {
    std::vector<Member*> surplus;
    for (std::size_t candidate = 0; candidate < plan.size(); ++candidate) {
        std::ranges::copy(match(candidate, plan[candidate]), std::back_inserter(surplus));
    }
    retire(surplus);
    for (Entry& entry : members_) {
        const Member& member = entry.second;
        if (member.stage == Stage::retiring && now_ >= member.since + time_to_die && member.loss) {
            stop(entry);
        }
    }
}

std::vector<Fleet::Member*> Fleet::match(std::size_t candidate, const Use& use) {
    std::vector<Entry*> present;
    for (Entry& entry : members_) {
        if (entry.second.candidate == candidate && entry.second.stage <= Stage::serving) {
            present.push_back(&entry);
        }
    }
    std::ranges::stable_sort(present, std::greater{},
                             [](const Entry* entry) { return entry->second.stage; });
    if (candidates_->all[candidate].fault.empty() &&
        now_ >= candidates_->all[candidate].rests_until) {
        for (std::size_t jobs = present.size(); jobs < use.jobs; ++jobs) add_job(candidate);
    }
    std::vector<Member*> surplus;
    for (std::size_t i = 0; i < present.size(); ++i) {
        Member& member = present[i]->second;
        if (i >= use.jobs && (member.stage != Stage::serving || !member.sharing)) {
            stop(*present[i]);
        } else if (i >= use.jobs) {
            surplus.push_back(&member);
        } else if (member.stage == Stage::serving &&
                   std::exchange(member.sharing, use.sharing) != use.sharing) {
            front_end_->use(member.connection, use.sharing);
        }
    }
    return surplus;
}

bool Fleet::is_blocked(const Member& member) const {
    return member.stage == Stage::queued && now_ >= member.since + time_to_be_placed;
}

void Fleet::retire(const std::vector<Member*>& surplus) {
    const std::size_t under_way =
        count(Stage::starting) + count(Stage::retiring) + count(Stage::stopping);
    const bool are_all_up = count(Stage::queued) + count(Stage::starting) == 0;
    std::vector<std::size_t> blocked(candidates_->kinds.size());
    for (const auto& [job, member] : members_) {
        if (is_blocked(member)) ++blocked[candidates_->all[member.candidate].kind];
    }
    if (is_settled() && (are_all_up || under_way == 0)) has_made_room_ = false;

    std::size_t may_leave =
        under_way > 0
            ? 0
            : std::max<std::size_t>(1, count(Stage::serving) / serving_for_each_that_leaves);
    const auto makes_room = [&](const Member* member) {
        std::size_t& waiting = blocked[candidates_->all[member->candidate].kind];
        if (may_leave == 0 || waiting == 0) return false;
        --may_leave;
        --waiting;
        return true;
    };
    std::vector<Member*> leaving;
    std::ranges::copy_if(surplus, std::back_inserter(leaving),
                         [&](const Member* member) { return are_all_up || makes_room(member); });
    has_made_room_ |= !are_all_up && !leaving.empty();
    if (std::exchange(routing_.is_switching, has_made_room_) != has_made_room_) {
        front_end_->follow(routing_);
    }
    for (Member* member : leaving) {
        enter(*member, Stage::retiring);
        front_end_->retire(member->connection);
    }
}

void Fleet::route(Routing routing) {
    routing_ = std::move(routing);
    routing_.is_switching = has_made_room_;
    front_end_->follow(routing_);
}

void Fleet::enter(Member& member, Stage stage) const {
    member.stage = stage;
    member.since = now_;
}

void Fleet::add_job(std::size_t candidate) {
    for (auto& [job, member] : members_) {
        if (member.candidate != candidate || member.stage != Stage::ended) continue;
        member = {candidate, Stage::queued, now_};
        commands_->emplace_back(Revive{job});
        return;
    }
    const SharedTemplate& replica = candidates_->all[candidate].replica;
    const auto next_name = [&] {
        return fmt::format("{}-{}", replica->name, next_numbers_[replica->name]++);
    };
    std::string name = next_name();
    while (jobs_->has_had(name)) name = next_name();
    const auto job = id_at<JobId>(next_job_++);
    members_[job] = {candidate, Stage::queued, now_};
    commands_->emplace_back(Submit{{{std::move(name), replica, {}, true}}});
    commands_->emplace_back(record::ReplicaRow{job});
}

void Fleet::stop(Entry& entry) {
    auto& [job, member] = entry;
    if (member.stage != Stage::queued) front_end_->detach(member.connection);
    enter(member, Stage::stopping);
    commands_->emplace_back(
        Cancel{{job}, record::EndReason::released, "the service has no more need of it"});
}

void Fleet::stop_all() {
    for (Entry& entry : members_) {
        if (entry.second.stage < Stage::stopping) stop(entry);
    }
}

void Fleet::on_started(const AttemptStarted& event) {
    const auto found = members_.find(event.job.job);
    if (found == members_.end() || found->second.stage != Stage::queued) return;
    Member& member = found->second;
    enter(member, Stage::starting);
    member.connection = id_at<ConnectionId>(++connections_made_);
    const SlotId slot = event.slots.front();
    const ReplicaCandidate& candidate = candidates_->all[member.candidate];
    const VariantTable& table = candidates_->table_of(candidate);
    front_end_->attach(
        {member.connection,
         table.deployment.variant,
         {replica_address(*cluster_, slot), event.port, candidates_->spec().replica_token},
         table.model_name,
         table.sharings,
         candidate.models,
         !table.is_built_in && !table.allows_unauthenticated});
}

void Fleet::on_ended(const record::JobRow& job, const std::string& cause) {
    const auto found = members_.find(job.job);
    if (found == members_.end()) return;
    Member& member = found->second;
    const bool was_expected =
        member.stage != Stage::starting && member.stage != Stage::serving && !member.loss;
    if (!was_expected && !is_run_stopping_) {
        // A loss may quote the replica's answer.
        note_failure(*found, member.stage == Stage::stopping
                                 ? masked_output((*jobs_)[job.job].spec, member.loss.value_or(""))
                                 : cause);
    }
    front_end_->detach(member.connection);
    member = {member.candidate, job.state == JobState::queued ? Stage::queued : Stage::ended, now_};
}

/// One that had been serving is simply replaced.
void Fleet::note_failure(const Entry& entry, const std::string& cause) {
    const auto& [job, member] = entry;
    ReplicaCandidate& candidate = candidates_->all[member.candidate];
    const std::string& name = (*jobs_)[job].spec.name;
    if (member.was_ready) {
        warn(on_one_line(
            fmt::format("replica {} was lost, and others take its requests: {}", name, cause)));
        return;
    }
    if (now_ < candidate.rests_until) return;  // several at once count as one
    candidate.rests_until = now_ + pause_before_a_retry;
    if (++candidate.failed_starts <= candidates_->table_of(candidate).retries) return;
    const auto is_serving_sibling = [&](const Entry& other) {
        return other.second.candidate == entry.second.candidate &&
               other.second.stage == Stage::serving;
    };
    if (std::ranges::any_of(members_, is_serving_sibling)) {
        candidate.rests_until = now_ + pause_while_others_serve;
        warn(on_one_line(fmt::format("replica {} did not start: {}", name, cause)));
        return;
    }
    candidate.fault = on_one_line(fmt::format("variant \"{}\" does not start on {}: {}",
                                              candidates_->variant_of(candidate),
                                              candidates_->kinds[candidate.kind].name, cause));
    warn(candidate.fault);
}

/// On several nodes the next replica may be a remote one, and the start is the time to say so.
void Fleet::note_exposure(const ReplicaCandidate& candidate, Exposure exposure) {
    const std::string problem = fmt::format("variant \"{}\" answers requests that lack its token",
                                            candidates_->variant_of(candidate));
    constexpr std::string_view remedy =
        "make its command require \"Authorization: Bearer $BERTH_REPLICA_TOKEN\", or give the "
        "variant allow_unauthenticated = true";
    if (exposure == Exposure::network || cluster_->nodes.size() > 1) {
        refusal_ = fmt::format("{}, so anyone on the network could call it; {}", problem, remedy);
    } else if (open_tables_.insert(candidate.table).second) {
        warn(fmt::format("{}, so other users of this node can call it; {}", problem, remedy));
    }
}

void Fleet::on(const Profiled& event) {
    Member* const member = member_on(event.connection);
    if (member == nullptr || member->stage != Stage::starting) return;
    enter(*member, Stage::serving);
    member->was_ready = true;
    ReplicaCandidate& candidate = candidates_->all[member->candidate];
    if (event.exposure != Exposure::nobody) note_exposure(candidate, event.exposure);
    candidate.failed_starts = 0;
    if (candidate.models.empty()) candidate.models = event.models;
    double& accuracy = candidates_->accuracies[candidates_->table_of(candidate).deployment.variant];
    const auto its_own = event.metadata.figures.find("accuracy");
    if (std::isnan(accuracy) && its_own != event.metadata.figures.end()) accuracy = its_own->second;
}

void Fleet::on(const ConnectionLost& event) {
    Member* const member = member_on(event.connection);
    if (member == nullptr || member->stage >= Stage::stopping) return;
    enter(*member, Stage::retiring);
    member->loss = event.cause;
}

void Fleet::on(const ConnectionRetired& event) {
    for (Entry& entry : members_) {
        if (entry.second.connection == event.connection && entry.second.stage == Stage::retiring)
            stop(entry);
    }
}

void Fleet::on(const Corrected& event) {
    if (const Member* member = member_on(event.connection)) {
        candidates_->all[member->candidate].models[event.sharing] = event.model;
    }
}

bool Fleet::is_settled() const {
    return std::ranges::none_of(members_, [&](const Entry& entry) {
        const Member& member = entry.second;
        return member.stage == Stage::starting ||
               (member.stage == Stage::queued && !is_blocked(member));
    });
}

Fleet::Member* Fleet::member_on(ConnectionId connection) {
    const auto found = std::ranges::find(
        members_, connection, [](const Entry& entry) { return entry.second.connection; });
    return found == members_.end() ? nullptr : &found->second;
}

std::size_t Fleet::count_if_not(Stage stage) const {
    return static_cast<std::size_t>(std::ranges::count_if(
        members_, [&](const Entry& entry) { return entry.second.stage != stage; }));
}

}  // namespace berth::runtime
