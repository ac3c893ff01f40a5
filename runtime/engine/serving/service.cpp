#include "runtime/engine/serving/service.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include <fmt/format.h>

#include "analysis/text/batch_words.hpp"
#include "analysis/text/csv.hpp"
#include "base/environment.hpp"
#include "base/errors.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "policies/core/named.hpp"
#include "policies/mixing/batch_plan.hpp"
#include "record/folder/folder_access.hpp"
#include "runtime/engine/serving/measured_tables.hpp"

namespace berth::runtime {
namespace {

constexpr Seconds replanning_period = 0.5;

/// While the service has no job, nothing else would keep the leg open or step the service.
constexpr Seconds period_without_jobs = 0.02;

/// A plan may spend the credit of accuracy over this long, and no faster.
constexpr Seconds commitment = 60;

/// The service closes this long before the scheduler would stop its replicas for the time limit.
constexpr Seconds time_to_close = 1;

constexpr std::int64_t fewest_requests_for_sizes = 100;

std::string cause_of_end(const record::AttemptRow& attempt) {
    const std::vector<std::string_view> lines = split(attempt.log_tail, "\n");
    const std::string how = attempt.failure.empty() ? "it ended by itself" : attempt.failure;
    return lines.empty() ? how : fmt::format("{} ({})", lines.back(), how);
}

record::ServiceRow row_of(const ServiceSpec& spec) {
    const RoutingRules& rules = spec.setting.rules;
    const std::string_view for_prompts = spec.batch ? "prefix-groups" : "least-delay";
    return {.name = spec.setting.name,
            .latency_target = rules.latency_target == never ? unknown : rules.latency_target,
            .on_time_target = rules.latency_target == never ? unknown : rules.on_time_target,
            .dispatch = std::string(spec.is_language_model() ? for_prompts : rules.dispatch.name),
            .order = std::string(spec.batch ? "prefix" : name_of(rules.order)),
            .protocol = std::string(name_of(spec.setting.protocol))};
}

}  // namespace

Service::Service(ServiceSpec spec, const ControllerContext& context,
                 const MakeFrontEnd& make_front_end)
    : spec_(std::move(spec)),
      jobs_(&context.jobs),
      pricing_(&context.pricing),
      folder_(context.folder),
      row_(row_of(spec_)),
      users_(context.jobs, spec_),
      candidates_(spec_, context),
      plan_(candidates_.all.size()),
      replanner_(spec_, context.searches) {
    users_.make_reachable(spec_, context.cluster);
    if (spec_.batch) {
        batch_ = std::make_unique<BatchWatch>(*spec_.batch, context.now);
        batch_->describe_in(row_, context.now);
    }
    if (context.is_dry_run) {
        plan_first_replicas(context.jobs);
        return;
    }
    for (const VariantTable& table : spec_.tables) {
        runs_out_at_ =
            std::min(runs_out_at_,
                     context.policy.cutoff_for(table.replica->needs.request.grace) - time_to_close);
    }
    if (spec_.is_language_model()) {
        bill_ = std::make_unique<ReplicaBill>(pricing_->tariff, context.cluster);
    }
    listen(make_front_end);
    fleet_ =
        std::make_unique<Fleet>(candidates_, *front_end_, context.jobs, context.cluster, commands_);
}

void Service::plan_first_replicas(JobTable& jobs) const {
    const DeploymentPlan first =
        batch_ ? plan_for_batch(candidates_.catalogue(), batch_->left(), free_slots(), plan_)
               : candidates_.survey(free_slots(), plan_);
    ReplicaNames names(jobs);
    for (std::size_t i = 0; i < first.size(); ++i) {
        auto replica = std::make_shared<JobTemplate>(*candidates_.all[i].replica);
        replica->after = candidates_.table_of(candidates_.all[i]).replica->after;
        for (std::size_t job = 0; job < first[i].jobs; ++job) jobs.add(names.next_job(replica));
    }
}

void Service::listen(const MakeFrontEnd& make_front_end) {
    try {
        front_end_ = make_front_end(spec_.setting);
    } catch (const std::runtime_error& error) {
        throw InputError(fmt::format("{}: {}; change listen", spec_.file, error.what()));
    }
    wire::Address address = spec_.setting.address;
    address.port = front_end_->port();
    if (address.host == "0.0.0.0" || address.host == "::") address.host = host_name();
    row_.address = address.text();
}

std::vector<record::Row> Service::opening_rows() {
    held_folder_ = record::HeldFolder(folder_.root);
    held_folder_.remove(record::RunFolder{}.address());  // a killed leg leaves its address
    const wire::Address& own = spec_.setting.address;
    if (own.admits_own_user && !held_folder_.put(record::RunFolder{}.token(), own.token + "\n",
                                                 record::private_file_mode)) {
        commands_.emplace_back(
            warning(fmt::format("cannot write {}: {}", folder_.token().string(), errno_text())));
    }
    return {row_};
}

void Service::on_row(const record::Row& row) {
    if (bill_) bill_->add(row);
}

Commands Service::step(Time now, std::span<const RunEvent> events) {
    if (!log_) log_ = std::make_unique<ServiceLog>(commands_, candidates_, now);
    fleet_->begin_step(now);
    for (const RunEvent& event : events) {
        std::visit([this](const auto& what) { this->on(what); }, event);
    }
    if (!events.empty() && std::holds_alternative<LegEnded>(events.back())) {
        conclude(now);
    } else {
        advance(now);
    }
    return std::exchange(commands_, {});
}

void Service::advance(Time now) {
    take_front_end_events(now);
    if (phase_ < Phase::closing) close_if_due(now);
    if (phase_ == Phase::waiting) await_jobs();
    if (phase_ == Phase::surveying) survey(now);
    if (phase_ == Phase::planning || phase_ == Phase::open) batch_ ? plan_batch(now) : replan(now);
    if (phase_ < Phase::closing) steer(now);
    if (phase_ == Phase::planning && routing_.is_open && fleet_->is_serving() &&
        (batch_ || fleet_->is_settled())) {
        announce(now);
    }
    if (phase_ == Phase::closed) fleet_->stop_all(row_.failure);

    if (log_->is_window_due(now)) log_traffic(now, false);
    if (batch_ && phase_ < Phase::closing) log_batch(now, false);
    if (bill_) bill_->settle(now, front_end_->meter().tokens);
    if (phase_ > Phase::waiting && phase_ < Phase::closed && !fleet_->has_unfinished_jobs()) {
        commands_.emplace_back(StepAgain{now + period_without_jobs});
    }
}

void Service::steer(Time now) {
    DeploymentPlan plan =
        phase_ == Phase::open ? candidates_.with_late_profiles(plan_, free_slots()) : plan_;
    if (spec_.is_language_model() && !batch_) {
        plan = lingering_.with_young_replicas(std::move(plan), candidates_.catalogue(),
                                              free_slots(), now);
    }
    fleet_->steer(plan);
}

void Service::close_if_due(Time now) {
    if (const auto& refusal = fleet_->refusal()) {
        fail(*refusal);
    } else if (now >= runs_out_at_) {
        is_cut_short_ = ran_out_of_time_ = true;
        // The jobs that use the service would fail without it, and are to be resumed instead.
        if (!users_.unfinished().empty()) commands_.emplace_back(time_limit_stop());
        close();
    } else if (now >= closes_at_) {
        const std::string cause = "the service's duration has ended";
        commands_.emplace_back(Cancel{users_.unfinished(), record::EndReason::released, cause});
        if (batch_) commands_.emplace_back(Stop{record::StopReason::time_limit, cause});
        close();
    } else if (batch_ ? batch_->is_complete() : !spec_.outlives_jobs && users_.have_ended()) {
        close();
    }
}

void Service::log_traffic(Time now, bool is_last) {
    const TrafficMeter::Counts window = front_end_->meter().take_window();
    if (window.arrivals >= fewest_requests_for_sizes) sizes_ = window.size_mix();
    log_->add_tokens(front_end_->meter().tokens, now, is_last);
    log_->add_window(window, now);
}

void Service::log_batch(Time now, bool is_last) {
    batch_->describe_in(row_, now);
    if (is_last || batch_->is_row_due(now)) commands_.emplace_back(row_);
    if (is_last) {
        commands_.emplace_back(
            Notice{fmt::format("the batch has {}, in {}", analysis::batch_progress(row_),
                               folder_.results().string())});
    } else if (batch_->is_notice_due(now)) {
        commands_.emplace_back(Notice{"the batch has " + analysis::batch_progress(row_, now)});
    }
}

void Service::take_front_end_events(Time now) {
    for (const FrontEndEvent& event : front_end_->take_events()) {
        std::visit(Overloaded{[this](const FrontEndClosed& closed) {
                                  if (!closed.fault.empty()) fail(closed.fault);
                                  phase_ = Phase::closed;
                              },
                              [&](const BatchProgressed& progress) { batch_->add(progress, now); },
                              [this](const auto& other) { fleet_->on(other); }},
                   event);
    }
}

void Service::await_jobs() {
    bool are_done = true;
    for (const VariantTable& table : spec_.tables) {
        for (const std::string& name : table.replica->after) {
            for (const JobRange range : jobs_->named(name)) {
                for (const JobId id : range) {
                    const Job& job = (*jobs_)[id];
                    are_done &= job.state == JobState::succeeded;
                    if (job.is_unfinished() || job.state == JobState::succeeded ||
                        job.state == JobState::interrupted) {
                        continue;
                    }
                    fail(fmt::format(R"(variant "{}" needs job "{}", which did not succeed)",
                                     table.replica->name, job.spec.name));
                    return;
                }
            }
        }
    }
    if (are_done) phase_ = Phase::surveying;
}

void Service::survey(Time now) {
    for (std::size_t table = 0; table < spec_.tables.size(); ++table) {
        if (const auto fault = candidates_.fault_of_table(table)) {
            fail(*fault);
            return;
        }
    }
    if (candidates_.must_be_surveyed(free_slots())) {
        plan_ = candidates_.survey(free_slots(), plan_);
        return;
    }
    if (const auto problem = candidates_.problem_with_accuracies()) {
        fail(*problem);
        return;
    }
    phase_ = Phase::planning;
    demand_ = std::make_unique<DemandWatch>(spec_, now);
}

void Service::plan_batch(Time now) {
    const std::vector<std::size_t>& left = batch_->left();
    for (std::size_t variant = 0; variant < left.size(); ++variant) {
        if (const auto fault = candidates_.fault_of_variant(variant); fault && left[variant] > 0) {
            fail(*fault);
            return;
        }
    }
    PlanChoice choice{plan_for_batch(candidates_.catalogue(), left, free_slots(), plan_),
                      {.fitness = 1},
                      {.load = unknown}};
    if (choice.plan == plan_ && routing_.is_open) return;
    const double all = std::accumulate(left.begin(), left.end(), 0.0);
    for (const std::size_t requests : left) {
        choice.mix.shares.push_back(static_cast<double>(requests) / std::max(all, 1.0));
    }
    follow(choice, now);
    fleet_->route(routing_);  // a batch begins with its first replica
}

void Service::replan(Time now) {
    if (const auto choice = replanner_.take_choice()) follow(*choice, now);
    if (now < replan_at_ || phase_ >= Phase::closing) return;
    replan_at_ = now + replanning_period;
    const TrafficMeter::Counts totals = front_end_->meter().totals();
    Forecast forecast = demand_->forecast(totals, fleet_->is_settled(), now);
    forecast.slots = free_slots();
    forecast.ahead = day_ahead(
        spec_.minimizes_rent ? Rate(unknown) : pricing_->tariff.grams_co2_per_kwh, now, closes_at_);
    forecast.intensity = forecast.ahead.front().value;
    forecast.commitment = commitment;
    forecast.credit = credit_in(totals);
    const bool may_lower = !spec_.goal.floor || forecast.credit > 0;
    if (std::exchange(routing_.may_lower_accuracy, may_lower) != may_lower && routing_.is_open) {
        fleet_->route(routing_);
    }
    const CostUnit unit = spec_.minimizes_rent ? CostUnit::usd_per_hour : CostUnit::watts;
    replanner_.consider({candidates_.catalogue(unit), sizes_.value_or(totals.size_mix()),
                         std::move(forecast), candidates_.room(set_aside_)},
                        now);
}

void Service::follow(const PlanChoice& choice, Time now) {
    if (choice.plan.empty()) {
        const auto broken = std::ranges::max_element(
            candidates_.all, {},
            [](const ReplicaCandidate& candidate) { return candidate.fault.size(); });
        fail(broken->fault);
        return;
    }
    plan_ = choice.plan;
    routing_ = {true, choice.mix.shares, candidates_.catalogue().accuracies,
                routing_.may_lower_accuracy};
    if (phase_ == Phase::open) fleet_->route(routing_);
    log_->add_plan(choice, pricing_->tariff.grams_co2_per_kwh.at(now).value, now);
}

void Service::announce(Time now) {
    phase_ = Phase::open;
    closes_at_ = now + spec_.duration;
    has_opened_ = true;
    fleet_->route(routing_);
    commands_.emplace_back(opening_at(row_.address, spec_.setting.protocol));
    if (!held_folder_.is_in_place()) return;
    write_tables();
    try {
        analysis::write_file(folder_.address(), row_.address + "\n");
    } catch (const std::exception& error) {
        commands_.emplace_back(warning(error.what()));
    }
    commands_.emplace_back(Notice{
        batch_
            ? fmt::format("the batch has begun; its metrics are at http://{}/metrics", row_.address)
            : fmt::format("serving \"{}\" at http://{}{}", row_.name, row_.address,
                          spec_.is_language_model() ? "/v1" : "")});
}

void Service::write_tables() try {
    if (spec_.is_language_model()) return;
    write_measured_tables(folder_, candidates_, front_end_->meter().totals().size_mix());
} catch (const std::exception& error) {
    commands_.emplace_back(warning(error.what()));
}

void Service::close() {
    if (phase_ >= Phase::closing) return;
    phase_ = Phase::closing;
    fleet_->expect_shutdown();
    held_folder_.remove(record::RunFolder{}.address());
    front_end_->close();
}

void Service::fail(const std::string& cause) {
    row_.failure = valid_utf8(cause);
    commands_.emplace_back(row_);
    commands_.emplace_back(Notice{"the service cannot go on: " + on_one_line(cause)});
    if (has_opened_) {
        commands_.emplace_back(
            Cancel{users_.unfinished(), record::EndReason::released, "the service has failed"});
    }
    close();
}

std::vector<std::size_t> Service::free_slots() const {
    std::set<SlotId> held;
    for (const auto& [job, slots] : held_by_others_) held.insert(slots.begin(), slots.end());
    return candidates_.room(set_aside_, held);
}

double Service::credit_in(const TrafficMeter::Counts& totals) const {
    if (!spec_.goal.floor) return 0;
    double credit = 0;
    for (std::size_t variant = 0; variant < candidates_.accuracies.size(); ++variant) {
        credit += static_cast<double>(totals.rows[variant].answered) *
                  (candidates_.accuracies[variant] - *spec_.goal.floor);
    }
    return credit;
}

void Service::on(const AttemptStarted& event) {
    if (!fleet_->has(event.job.job)) held_by_others_[event.job.job] = event.slots;
    fleet_->on_started(event);
}

void Service::on(const AttemptFinished& event) {
    held_by_others_.erase(event.job.job);
    fleet_->on_ended(event.job, cause_of_end(event.attempt));
}

void Service::on(const JobDropped& event) {
    fleet_->on_ended(event.job, event.job.note);
}

void Service::on(const SlotsSetAside& event) {
    set_aside_.insert(event.slots.begin(), event.slots.end());
}

/// A signal is the usual way to end a service, so that alone leaves nothing to resume.
void Service::on(const Stopping& event) {
    is_cut_short_ |= phase_ < Phase::closing && (event.stop.reason != record::StopReason::signal ||
                                                 !users_.unfinished().empty());
    close();
}

void Service::on(const AllCancelled& /*event*/) {
    is_cancelled_ = true;
    close();
}

void Service::conclude(Time now) {
    is_cut_short_ |= phase_ < Phase::closing;
    close();
    front_end_->stop();
    take_front_end_events(now);
    log_traffic(now, true);
    if (batch_) log_batch(now, true);
    if (routing_.is_open && held_folder_.is_in_place()) write_tables();
    commands_.emplace_back(Conclude{outcome(), ran_out_of_time_});
}

/// A service is meant to be ended, and its other jobs are cancelled with it. A batch is not.
Outcome Service::outcome() const {
    if (!row_.failure.empty()) return Outcome::failed;
    if (batch_ && !batch_->is_complete()) {
        return is_cancelled_ ? Outcome::failed : Outcome::stopped_early;
    }
    if (is_cut_short_ && !batch_) return Outcome::stopped_early;
    for (const JobId id : jobs_->ids()) {
        if (!fleet_->has(id) && (*jobs_)[id].state == JobState::failed) return Outcome::failed;
    }
    const bool is_in_vain =
        batch_ ? batch_->has_only_errors() : !is_cancelled_ && !users_.have_succeeded();
    return is_in_vain ? Outcome::failed : Outcome::succeeded;
}

}  // namespace berth::runtime
