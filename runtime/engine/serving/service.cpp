#include "runtime/engine/serving/service.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/text/csv.hpp"
#include "base/environment.hpp"
#include "base/errors.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "base/token.hpp"
#include "policies/core/named.hpp"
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

/// The token that the service made for itself in an earlier leg, if this user alone can read it.
std::optional<std::string> token_kept_in(const record::RunFolder& folder) {
    constexpr std::uint64_t longest = 4096;
    const Descriptor file = record::HeldFolder(folder.root).open(folder.token().filename());
    if (!record::is_own_file(file.number(), record::access_by_others)) return std::nullopt;
    const std::string token(trim(file.read(std::min<std::uint64_t>(file.size(), longest))));
    return token.empty() || on_one_line(token) != token ? std::nullopt : std::optional(token);
}

}  // namespace

Service::Service(ServiceSpec spec, const ControllerContext& context,
                 const MakeFrontEnd& make_front_end)
    : spec_(std::move(spec)),
      jobs_(&context.jobs),
      pricing_(&context.pricing),
      folder_(context.folder),
      row_{.name = spec_.setting.name,
           .latency_target = spec_.setting.rules.latency_target,
           .on_time_target = spec_.setting.rules.on_time_target,
           .dispatch = std::string(spec_.setting.rules.dispatch.name),
           .order = std::string(name_of(spec_.setting.rules.order))},
      candidates_(spec_, context),
      plan_(candidates_.all.size()),
      replanner_(spec_, context.searches) {
    if (context.is_dry_run) {
        plan_first_replicas(context.jobs);
        return;
    }
    for (const VariantTable& table : spec_.tables) {
        runs_out_at_ =
            std::min(runs_out_at_,
                     context.policy.cutoff_for(table.replica->needs.request.grace) - time_to_close);
    }
    listen(make_front_end);
    fleet_ =
        std::make_unique<Fleet>(candidates_, *front_end_, context.jobs, context.cluster, commands_);
}

void Service::plan_first_replicas(JobTable& jobs) const {
    const DeploymentPlan first = candidates_.survey(working_slots(), plan_);
    ReplicaNames names(jobs);
    for (std::size_t i = 0; i < first.size(); ++i) {
        auto replica = std::make_shared<JobTemplate>(*candidates_.all[i].replica);
        replica->after = candidates_.table_of(candidates_.all[i]).replica->after;
        for (std::size_t job = 0; job < first[i].jobs; ++job) jobs.add(names.next_job(replica));
    }
}

void Service::listen(const MakeFrontEnd& make_front_end) {
    if (wire::Address& own = spec_.setting.address; own.token.empty()) {
        // An earlier leg's token is kept, since clients have it.
        own.token = token_kept_in(folder_).value_or(new_token());
        own.admits_own_user = true;
    }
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
    take_front_end_events();
    if (const auto& refusal = fleet_->refusal(); refusal && phase_ < Phase::closing) fail(*refusal);
    if (now >= runs_out_at_ && phase_ < Phase::closing) is_cut_short_ = ran_out_of_time_ = true;
    if (now >= std::min(closes_at_, runs_out_at_)) close();

    if (phase_ == Phase::waiting) await_jobs();
    if (phase_ == Phase::surveying) survey(now);
    if (phase_ == Phase::planning || phase_ == Phase::open) replan(now);
    if (phase_ < Phase::closing) {
        fleet_->steer(phase_ == Phase::open ? candidates_.with_late_profiles(plan_, free_slots())
                                            : plan_);
    }
    if (phase_ == Phase::planning && routing_.is_open && fleet_->is_settled() &&
        fleet_->is_serving()) {
        announce(now);
    }
    if (phase_ == Phase::closed) fleet_->stop_all();

    if (log_->is_window_due(now)) {
        const TrafficMeter::Counts window = front_end_->meter().take_window();
        if (window.arrivals >= fewest_requests_for_sizes) sizes_ = window.size_mix();
        log_->add_window(window, now);
    }
    if (phase_ > Phase::waiting && phase_ < Phase::closed && !fleet_->has_unfinished_jobs()) {
        commands_.emplace_back(StepAgain{now + period_without_jobs});
    }
}

void Service::take_front_end_events() {
    for (const FrontEndEvent& event : front_end_->take_events()) {
        std::visit(Overloaded{[this](const FrontEndClosed& closed) {
                                  if (!closed.fault.empty()) fail(closed.fault);
                                  phase_ = Phase::closed;
                              },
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
    const std::vector<ReplicaCandidate>& candidates = candidates_.all;
    for (const ReplicaCandidate& candidate : candidates) {
        const auto could_stand_in = [&](const ReplicaCandidate& other) {
            return other.table == candidate.table && other.fault.empty();
        };
        if (std::ranges::none_of(candidates, could_stand_in)) {
            fail(candidate.fault);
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
    load_ = std::make_unique<LoadWatch>(spec_.scale_down_after, row_.on_time_target,
                                        spec_.expected_load, now);
}

void Service::replan(Time now) {
    if (const auto choice = replanner_.take_choice()) follow(*choice, now);
    if (now < replan_at_ || phase_ >= Phase::closing) return;
    replan_at_ = now + replanning_period;
    const TrafficMeter::Counts totals = front_end_->meter().totals();
    load_->add({now, totals.arrivals, totals.missed()}, fleet_->is_settled());

    const std::vector<Rate::Step> ahead = day_ahead(
        spec_.minimizes_rent ? Rate(unknown) : pricing_->tariff.grams_co2_per_kwh, now, closes_at_);
    const double credit = credit_in(totals);
    const bool may_lower = !spec_.goal.floor || credit > 0;
    if (std::exchange(routing_.may_lower_accuracy, may_lower) != may_lower && routing_.is_open) {
        fleet_->route(routing_);
    }
    const CostUnit unit = spec_.minimizes_rent ? CostUnit::usd_per_hour : CostUnit::watts;
    replanner_.consider({candidates_.catalogue(unit),
                         sizes_.value_or(totals.size_mix()),
                         {load_->load(), load_->headroom(), free_slots(), ahead.front().value,
                          ahead, commitment, credit},
                         working_slots()},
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
    fleet_->route(routing_);
    if (!held_folder_.is_in_place()) return;
    write_tables();
    try {
        analysis::write_file(folder_.address(), row_.address + "\n");
    } catch (const std::exception& error) {
        commands_.emplace_back(warning(error.what()));
    }
    commands_.emplace_back(
        Notice{fmt::format("serving \"{}\" at http://{}", row_.name, row_.address)});
}

void Service::write_tables() try {
    write_measured_tables(folder_, candidates_, front_end_->meter().totals().size_mix());
} catch (const std::exception& error) {
    commands_.emplace_back(warning(error.what()));
}

void Service::close() {
    if (phase_ >= Phase::closing) return;
    phase_ = Phase::closing;
    held_folder_.remove(record::RunFolder{}.address());
    front_end_->close();
}

void Service::fail(const std::string& cause) {
    row_.failure = valid_utf8(cause);
    commands_.emplace_back(row_);
    commands_.emplace_back(Notice{"the service cannot go on: " + on_one_line(cause)});
    close();
}

std::vector<std::size_t> Service::working_slots() const {
    std::vector<std::size_t> counts;
    for (const SlotKind& kind : candidates_.kinds) {
        const auto lost =
            std::ranges::count_if(set_aside_, [&](SlotId slot) { return kind.slots[slot]; });
        counts.push_back(kind.count - static_cast<std::size_t>(lost));
    }
    return counts;
}

std::vector<std::size_t> Service::free_slots() const {
    std::vector<std::size_t> counts = working_slots();
    for (const auto& [job, slots] : held_by_others_) {
        for (const SlotId slot : slots) {
            for (std::size_t kind = 0; kind < counts.size(); ++kind) {
                if (candidates_.kinds[kind].slots[slot] && !set_aside_.contains(slot)) {
                    --counts[kind];
                }
            }
        }
    }
    return counts;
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
    is_cut_short_ |= phase_ < Phase::closing && event.stop.reason != record::StopReason::signal;
    fleet_->expect_shutdown();
    close();
}

void Service::on(const AllCancelled& /*event*/) {
    fleet_->expect_shutdown();
    close();
}

void Service::conclude(Time now) {
    is_cut_short_ |= phase_ < Phase::closing;
    close();
    front_end_->stop();
    log_->add_window(front_end_->meter().take_window(), now);
    if (routing_.is_open && held_folder_.is_in_place()) write_tables();

    // A service is meant to be ended, and its other jobs are cancelled with it.
    Outcome outcome = Outcome::succeeded;
    for (const JobId id : jobs_->ids()) {
        if (!fleet_->has(id) && (*jobs_)[id].state == JobState::failed) outcome = Outcome::failed;
    }
    if (is_cut_short_) outcome = Outcome::stopped_early;
    if (!row_.failure.empty()) outcome = Outcome::failed;
    commands_.emplace_back(Conclude{outcome, ran_out_of_time_});
}

}  // namespace berth::runtime
