#include "launcher/serve/service.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/text/csv.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "base/token.hpp"
#include "launcher/config/access.hpp"
#include "launcher/serve/measured_tables.hpp"
#include "launcher/terminal/console.hpp"
#include "policies/core/named.hpp"
#include "record/folder/folder_access.hpp"
#include "runtime/devices/hardware.hpp"

namespace berth::launcher {
namespace {

constexpr Seconds looking_period = 0.5;

/// A plan may spend the credit of accuracy over this long, and no faster.
constexpr Seconds commitment = 60;

/// Before the scheduler would stop the replicas for the time limit.
constexpr Seconds time_to_close = 1;

constexpr std::int64_t fewest_requests_for_sizes = 100;

std::string last_words_of(const record::AttemptRow& attempt) {
    const std::vector<std::string_view> lines = split(attempt.log_tail, "\n");
    const std::string how = attempt.failure.empty() ? "it ended by itself" : attempt.failure;
    return lines.empty() ? how : fmt::format("{} ({})", lines.back(), how);
}

}  // namespace

Service::Service(ServiceFile file)
    : file_(std::move(file)),
      row_{.name = file_.setting.name,
           .latency_target = file_.setting.rules.latency_target,
           .on_time_target = file_.setting.rules.on_time_target,
           .dispatch = std::string(file_.setting.rules.dispatch.name),
           .order = std::string(name_of(file_.setting.rules.order))},
      replanner_(file_.goal, file_.setting.rules) {}

void Service::prepare(Leg& leg) {
    leg_ = &leg;
    candidates_ = std::make_unique<ReplicaCandidates>(file_, leg);
    if (leg.options.is_dry_run) {
        const DeploymentPlan first =
            candidates_->survey(working_slots(), DeploymentPlan(candidates_->all.size()));
        for (std::size_t i = 0; i < first.size(); ++i) {
            const JobEntry& pattern = file_.jobs.patterns[candidates_->all[i].table];
            for (std::size_t job = 0; job < first[i].jobs; ++job) {
                JobRequest& request = leg.requests.emplace_back(candidates_->all[i].request);
                request.after = pattern.request.after;
                std::ignore = leg.work.add_numbered(pattern.open_template, request);
            }
        }
        return;
    }
    if (wire::Address& own = file_.setting.address; own.token.empty()) {
        // Clients of an earlier leg keep theirs.
        own.token = token_kept_in(record::RunFolder{leg.options.out}).value_or(new_token());
        own.admits_own_user = true;
    }
    try {
        front_end_ = std::make_unique<runtime::FrontEnd>(file_.setting);
    } catch (const std::runtime_error& error) {
        throw InputError(
            fmt::format("{}: {}; change listen", leg.options.job_file.string(), error.what()));
    }
    wire::Address address = file_.setting.address;
    address.port = front_end_->port();
    if (address.host == "0.0.0.0" || address.host == "::") address.host = host_name();
    row_.address = address.text();
}

void Service::open(runtime::RunLog& recorder) {
    recorder_ = &recorder;
    recorder.add(row_);
    log_ = std::make_unique<ServiceLog>(recorder, *candidates_, leg_->workers.now());
    folder_ = record::HeldFolder(leg_->options.out);
    folder_.remove(record::RunFolder{}.address());  // a killed leg's
    const wire::Address& own = file_.setting.address;
    if (own.admits_own_user &&
        !folder_.put(record::RunFolder{}.token(), own.token + "\n", record::private_file_mode)) {
        print_warning(fmt::format("cannot write {}: {}",
                                  record::RunFolder{leg_->options.out}.token().string(),
                                  errno_text()));
    }
}

void Service::begin(runtime::Dispatcher& dispatcher, Steering& steering) {
    dispatcher_ = &dispatcher;
    fleet_ =
        std::make_unique<Fleet>(*candidates_, *front_end_, *leg_, *recorder_, dispatcher, steering);
    lineup_.resize(candidates_->all.size());
    for (const ReplicaCandidate& candidate : candidates_->all) {
        runs_out_at_ =
            std::min(runs_out_at_, dispatcher.drains_at(candidate.request) - time_to_close);
    }
    tend();  // before other jobs take the slots
}

bool Service::tend() {
    const Time now = leg_->workers.now();
    take_events();
    if (const auto& refusal = fleet_->refusal(); refusal && phase_ < Phase::closing) fail(*refusal);
    if (now >= runs_out_at_ && phase_ < Phase::closing) {
        is_cut_short_ = true;
        dispatcher_->note_time_limit();
    }
    if (now >= std::min(closes_at_, runs_out_at_)) close();
    if (phase_ == Phase::waiting) await_jobs();
    if (phase_ == Phase::surveying) survey();
    if (phase_ == Phase::planning || phase_ == Phase::open) replan(now);
    if (phase_ < Phase::closing) {
        fleet_->steer(phase_ == Phase::open ? candidates_->with_late_profiles(lineup_, free_slots())
                                            : lineup_);
    }
    if (phase_ == Phase::planning && routing_.is_open && fleet_->is_settled()) announce(now);
    if (phase_ == Phase::closed) fleet_->disband();

    if (log_->is_window_due(now)) {
        const runtime::TrafficMeter::Counts window = front_end_->meter().take_window();
        if (window.arrivals >= fewest_requests_for_sizes) sizes_ = window.size_mix();
        log_->add_window(window, now);
    }
    return phase_ > Phase::waiting && phase_ < Phase::closed && !fleet_->has_jobs();
}

void Service::take_events() {
    for (const runtime::FrontEndEvent& event : front_end_->take_events()) {
        std::visit(Overloaded{[this](const runtime::FrontEndClosed& closed) {
                                  if (!closed.fault.empty()) fail(closed.fault);
                                  phase_ = Phase::closed;
                              },
                              [this](const auto& other) { fleet_->on(other); }},
                   event);
    }
}

void Service::await_jobs() {
    bool are_done = true;
    for (const JobEntry& pattern : file_.jobs.patterns) {
        for (const JobRange range : pattern.request.after) {
            for (const JobId job : range) {
                const JobState state = dispatcher_->states()[job];
                are_done &= state == JobState::succeeded;
                if (state < JobState::failed || state == JobState::interrupted) continue;
                fail(fmt::format(R"(variant "{}" needs job "{}", which did not succeed)",
                                 pattern.name, leg_->work.file().list.jobs[job].name));
                return;
            }
        }
    }
    if (are_done) phase_ = Phase::surveying;
}

void Service::survey() {
    const std::vector<ReplicaCandidate>& candidates = candidates_->all;
    for (const ReplicaCandidate& candidate : candidates) {
        const auto could_stand_in = [&](const ReplicaCandidate& other) {
            return other.table == candidate.table && other.fault.empty();
        };
        if (std::ranges::none_of(candidates, could_stand_in)) {
            fail(candidate.fault);
            return;
        }
    }
    if (candidates_->must_be_surveyed(free_slots())) {
        lineup_ = candidates_->survey(free_slots(), lineup_);
        return;
    }
    if (const auto problem = candidates_->problem_with_accuracies()) {
        fail(*problem);
        return;
    }
    phase_ = Phase::planning;
    load_ = std::make_unique<LoadWatch>(file_.scale_down_after, row_.on_time_target,
                                        file_.expected_load, leg_->workers.now());
}

void Service::replan(Time now) {
    if (const auto plan = replanner_.take_plan()) follow(*plan, now);
    if (now < look_at_ || phase_ >= Phase::closing) return;
    look_at_ = now + looking_period;
    const runtime::TrafficMeter::Counts totals = front_end_->meter().totals();
    load_->add({now, totals.arrivals, totals.missed()}, fleet_->is_settled());

    const std::vector<Rate::Step> ahead =
        day_ahead(file_.minimizes_rent ? Rate(unknown) : leg_->pricing.tariff.grams_co2_per_kwh,
                  now, closes_at_);
    const double credit = credit_in(totals);
    const bool may_lower = !file_.goal.floor || credit > 0;
    if (std::exchange(routing_.may_lower_accuracy, may_lower) != may_lower && routing_.is_open) {
        fleet_->route(routing_);
    }
    replanner_.consider({candidates_->catalogue(file_.minimizes_rent),
                         sizes_.value_or(totals.size_mix()),
                         {load_->load(), load_->headroom(), free_slots(), ahead.front().value,
                          ahead, commitment, credit},
                         working_slots()},
                        now);
}

void Service::follow(const Replanner::Plan& plan, Time now) {
    if (plan.lineup.empty()) {
        const auto broken = std::ranges::max_element(
            candidates_->all, {},
            [](const ReplicaCandidate& candidate) { return candidate.fault.size(); });
        fail(broken->fault);
        return;
    }
    lineup_ = plan.lineup;
    routing_ = {true, plan.mix.shares, candidates_->catalogue(false).accuracies,
                routing_.may_lower_accuracy};
    if (phase_ == Phase::open) fleet_->route(routing_);
    log_->add_plan(plan, leg_->pricing.tariff.grams_co2_per_kwh.at(now).value, now);
}

void Service::announce(Time now) {
    phase_ = Phase::open;
    closes_at_ = now + file_.duration;
    fleet_->route(routing_);
    if (!folder_.is_in_place()) return;
    const record::RunFolder folder{leg_->options.out};
    write_measured_tables(folder, *candidates_, front_end_->meter().totals().size_mix());
    try {
        analysis::write_file(folder.address(), row_.address + "\n");
    } catch (const std::exception& error) {
        print_warning(error.what());
    }
    print_status(fmt::format("berth: serving \"{}\" at http://{}\n", row_.name, row_.address));
}

void Service::close() {
    if (phase_ >= Phase::closing) return;
    phase_ = Phase::closing;
    folder_.remove(record::RunFolder{}.address());
    front_end_->close();
}

void Service::fail(const std::string& cause) {
    row_.failure = valid_utf8(cause);
    recorder_->add(row_);
    print_status(fmt::format("berth: the service cannot go on: {}\n", on_one_line(cause)));
    close();
}

std::vector<std::size_t> Service::working_slots() const {
    std::vector<std::size_t> counts;
    for (const SlotKind& kind : candidates_->kinds) {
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
                if (candidates_->kinds[kind].slots[slot] && !set_aside_.contains(slot))
                    --counts[kind];
            }
        }
    }
    return counts;
}

double Service::credit_in(const runtime::TrafficMeter::Counts& totals) const {
    if (!file_.goal.floor) return 0;
    double credit = 0;
    for (std::size_t variant = 0; variant < candidates_->accuracies.size(); ++variant) {
        credit += static_cast<double>(totals.rows[variant].answered) *
                  (candidates_->accuracies[variant] - *file_.goal.floor);
    }
    return credit;
}

void Service::attempt_started(const record::JobRow& job, const record::AttemptRow& /*attempt*/,
                              const Slots& slots) {
    if (!fleet_->has(job.job)) held_by_others_[job.job] = slots;
    fleet_->job_started(job.job, slots);
}

void Service::attempt_ended(const record::JobRow& job, const record::AttemptRow& attempt) {
    held_by_others_.erase(job.job);
    fleet_->job_ended(job.job, last_words_of(attempt), job.state == JobState::queued);
}

void Service::job_dropped(const record::JobRow& job) {
    fleet_->job_ended(job.job, job.note, false);
}

void Service::slots_set_aside(const Slots& slots, std::string_view /*reason*/) {
    set_aside_.insert(slots.begin(), slots.end());
}

/// A signal is the usual way to end a service, so that alone leaves nothing to resume.
void Service::stopping(std::string_view /*reason*/) {
    is_cut_short_ |= phase_ < Phase::closing && !leg_->workers.stop_request();
    close();
}

ExitStatus Service::conclude(const IdVector<JobId, JobState>& states) {
    is_cut_short_ |= phase_ < Phase::closing;
    close();
    front_end_->stop();
    log_->add_window(front_end_->meter().take_window(), leg_->workers.now());
    if (routing_.is_open && folder_.is_in_place()) {
        write_measured_tables(record::RunFolder{leg_->options.out}, *candidates_,
                              front_end_->meter().totals().size_mix());
    }
    if (!row_.failure.empty()) return ExitStatus::failed;
    if (is_cut_short_) return ExitStatus::stopped_early;
    // A service is meant to be ended, and its other jobs are cancelled with it.
    for (const JobId job : states.ids()) {
        if (!fleet_->has(job) && states[job] == JobState::failed) return ExitStatus::failed;
    }
    return ExitStatus::done;
}

}  // namespace berth::launcher
