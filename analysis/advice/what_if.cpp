#include "analysis/advice/what_if.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "base/suggest.hpp"
#include "base/text.hpp"
#include "policies/core/named.hpp"
#include "policies/core/statistics.hpp"

namespace berth::analysis {
namespace {

/// In a shorter run, starting and stopping are much of the cost, and a replay has neither.
constexpr Seconds shortest_makespan = 2;

/// With more jobs a second, the launcher sets the pace, and advice would be a part of the run's
/// time.
constexpr double most_jobs_per_second = 20;

constexpr std::size_t usual_replayed_jobs = 500;
constexpr std::size_t most_replayed_jobs = 2000;
constexpr std::size_t most_replayed_slots = 1024;
constexpr std::size_t least_waves = 8;  ///< Fewer would show the coarseness in the makespan.

constexpr double most_makespan_error = 0.15;
constexpr double rough_planning = 0.1;
constexpr double step_noise = 0.02;

/// The simulator has each running job report a few times in a typical job's life.
bool has_affordable_reports(const std::vector<SimulatedJob>& jobs) {
    constexpr double most_typical_lives = 20'000;
    std::vector<Seconds> works;
    works.reserve(jobs.size());
    for (const SimulatedJob& job : jobs) works.push_back(job.work);
    return mean(works) * static_cast<double>(works.size()) <= most_typical_lives * median(works);
}

/// The scheduler weighs each kind of job that may share as a neighbour for each such job.
bool has_affordable_pairs(const std::vector<SimulatedJob>& jobs) {
    constexpr std::size_t most_pairs = 8000;
    std::set<KindId> kinds;
    std::size_t count = 0;
    for (const SimulatedJob& job : jobs) {
        if (!job.request.demand.shares) continue;
        kinds.insert(job.request.kind);
        ++count;
    }
    return kinds.size() * count <= most_pairs;
}

Scores for_all_slots(Scores scores, const Cluster& cluster) {
    for (ClassScores& of_class : scores) {
        while (of_class.of.size() < cluster.slots.size()) of_class.of.add(1);
    }
    return scores;
}

}  // namespace

std::optional<std::size_t> coarseness_for(const RunSummary& run) {
    if (run.service || run.run.state != record::LegState::finished) return std::nullopt;
    const auto count = static_cast<double>(run.jobs.size());
    if (count > most_jobs_per_second * run.seconds()) return std::nullopt;
    if (!(makespan_of(run) >= shortest_makespan)) return std::nullopt;
    const auto slots =
        static_cast<std::size_t>(std::ranges::count(run.slots, run.run.leg, &record::SlotRow::leg));
    if (slots > most_replayed_slots) return std::nullopt;

    std::size_t ran = 0;
    std::size_t sound = 0;
    std::size_t lone = 0;
    for (const JobSummary& job : run.jobs) {
        if (job.attempts.empty()) continue;
        ++ran;
        if (job.job.state == JobState::succeeded || job.is_a_sound_trial) ++sound;
        if (job.job.sweep.empty()) ++lone;
    }
    if (2 * sound <= ran) return std::nullopt;
    if (std::min(ran, lone + run.dependencies.size()) > most_replayed_jobs) return std::nullopt;
    return std::max<std::size_t>(
        1, ran / std::clamp(least_waves * slots, usual_replayed_jobs, most_replayed_jobs));
}

WhatIf::WhatIf(const RunCosts& costs, std::size_t members_per_job)
    : costs_(&costs),
      replay_(costs, {.members_per_job = members_per_job}),
      whole_(whole_of(costs)) {
    Workload workload = replay_.workload(std::nullopt);
    as_it_was_ = {replay_.hardware().cluster, std::move(workload.jobs)};
    for (std::string& name : workload.kind_names) groups_.push_back({std::move(name)});
    for (std::size_t i = 0; i < as_it_was_.jobs.size(); ++i) {
        JobGroup& group = groups_[index_of(as_it_was_.jobs[i].request.kind)];
        group.places.push_back(i);
        for (const JobId id : replay_.members_of(i)) {
            group.members.push_back(id);
            group.slot_seconds += costs.summary.jobs[id].seconds * costs.summary.jobs[id].job.slots;
        }
    }
    std::ranges::stable_sort(groups_, std::greater{}, &JobGroup::slot_seconds);

    const record::RunRow& run = costs.summary.run;
    policy_.placement = from_name<PlacementPolicy>(run.placement).value_or(policy_.placement);
    policy_.order = from_name<QueueOrder>(run.order).value_or(policy_.order);
    policy_.planning_effort = rough_planning;
    policy_.gives_reasons = false;
}

Saving WhatIf::amounts_of(const Setup& setup, Seconds& makespan) const {
    const SimulatedHardware& hardware = replay_.hardware();
    const SpeedModel truth{setup.cluster, for_all_slots(hardware.scores, setup.cluster),
                           Interconnect(setup.cluster, hardware.link_costs)};
    const SpeedModel belief{
        setup.cluster,
        knows_the_truth_ ? truth.scores : for_all_slots(replay_.first_scores(), setup.cluster),
        truth.interconnect};
    const bool has_steps = std::ranges::any_of(costs_->summary.jobs,
                                               [](const JobSummary& job) { return job.steps > 0; });
    Simulation simulation{truth, belief, policy_};
    // The simulator tells the scheduler of a slot's use only along with steps.
    const bool shares = std::ranges::any_of(
        setup.jobs, [](const SimulatedJob& job) { return job.request.demand.shares; });
    if ((has_steps || shares) && has_affordable_reports(setup.jobs)) {
        simulation.report_noise = step_noise;
    }

    const Replayed replayed = replay_.run(simulation, setup.jobs, setup.released);
    makespan = replayed.makespan;
    const Footprint footprint = replayed.cost.footprint();
    const auto slots = static_cast<double>(hardware.cluster.slots.size() - setup.released.size());
    return {footprint.energy_kwh, footprint.co2_kg, replayed.cost.seconds,
            slots * replayed.cost.seconds};
}

/// The scheduler starts as the run did, with its first scores. If that misses, the run may have
/// known more, from --history or an earlier leg.
void WhatIf::replay_as_it_was() {
    is_replayed_ = true;
    const auto is_sound = [](const SimulatedJob& job) {
        return std::isfinite(job.work) && job.work >= 0;
    };
    if (!std::ranges::all_of(as_it_was_.jobs, is_sound)) return;
    for (const bool knows : {false, true}) {
        knows_the_truth_ = knows;
        Seconds makespan = 0;
        const Saving amounts = amounts_of(as_it_was_, makespan);
        if (std::abs(makespan / replay_.recorded_makespan() - 1) > most_makespan_error) continue;
        baseline_ = amounts;
        return;
    }
}

std::optional<Saving> WhatIf::saving_of(const Setup& changed) {
    if (!has_affordable_pairs(changed.jobs)) return std::nullopt;
    FitCheck check(changed.cluster);
    for (const SimulatedJob& job : changed.jobs) {
        if (!check.fits(job.request.demand)) return std::nullopt;
    }
    if (!is_replayed_) replay_as_it_was();
    if (!baseline_) return std::nullopt;
    Seconds makespan = 0;
    const Saving now = amounts_of(changed, makespan);
    if (!std::isfinite(makespan)) return std::nullopt;
    return Saving{baseline_->energy_kwh - now.energy_kwh, baseline_->co2_kg - now.co2_kg,
                  baseline_->seconds - now.seconds, baseline_->slot_seconds - now.slot_seconds};
}

std::string describe(const JobGroup& group) {
    const std::string name = in_quotes(group.name);
    return group.members.size() == 1 ? "the job " + name
                                     : fmt::format("the {} jobs of {}", group.members.size(), name);
}

std::string in_their_tables(const WhatIf& what_if, std::size_t groups) {
    if (what_if.costs().summary.study) return "In [study]";
    if (groups == 1) return "In that [[job]]";
    return groups == what_if.groups().size() ? "In [defaults]" : "In each of those [[job]] tables";
}

}  // namespace berth::analysis
