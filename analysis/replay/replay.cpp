#include "analysis/replay/replay.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "analysis/replay/other_hardware.hpp"
#include "analysis/replay/recorded_jobs.hpp"
#include "analysis/replay/skip_causes.hpp"
#include "analysis/text/words.hpp"
#include "base/errors.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// For each leg, from its first job's start to its last one's end; backwards if none ran.
IdVector<LegId, Interval> busy_spans(const RunSummary& run) {
    IdVector<LegId, Interval> spans(run.legs.size(), {never, -never});
    for (const JobSummary& job : run.jobs) {
        for (const RankSummary& rank : job.ranks) {
            Interval& span = spans[run.slots[rank.slot].leg];
            span = {std::min(span.start, rank.held.start), std::max(span.end, rank.held.end)};
        }
    }
    return spans;
}

bool are_alike(const JobSummary& first, const JobSummary& second) {
    const auto terms = [](const record::JobRow& row) {
        return std::tie(row.sweep, row.slots, row.pool, row.priority, row.fraction, row.share);
    };
    return !first.job.sweep.empty() && terms(first.job) == terms(second.job);
}

}  // namespace

Seconds makespan_of(const RunSummary& run) {
    Seconds sum = 0;
    for (const Interval& span : busy_spans(run)) sum += std::max(0.0, span.length());
    return sum;
}

Replay::Replay(const RunCosts& costs, Options options)
    : costs_(&costs), makespan_(makespan_of(costs.summary)), speeds_(costs.summary), power_(costs) {
    group_jobs(options.members_per_job);
    if (jobs_.empty()) {
        throw InputError(fmt::format(
            "{}: no job of this run was started, so there is nothing to simulate; name another",
            costs.summary.path().string()));
    }
    if (options.hardware) {
        adopt(std::move(*options.hardware));
    } else {
        adopt_own_slots();
    }
    give_classes();
}

void Replay::group_jobs(std::size_t members_per_job) {
    const RunSummary& run = costs_->summary;
    std::set<JobId> waiting;
    if (members_per_job > 1) {
        for (const record::DependencyRow& row : run.dependencies) waiting.insert(row.job);
    }
    for (const JobId id : run.jobs.ids()) {
        const JobSummary& job = run.jobs[id];
        if (!(job.seconds > 0) || job.ranks.empty()) continue;
        const bool joins = !jobs_.empty() && ran_.size() - jobs_.back().first < members_per_job &&
                           !waiting.contains(id) && !waiting.contains(ran_.back()) &&
                           are_alike(run.jobs[ran_.back()], job);
        if (!joins) jobs_.push_back({ran_.size()});
        ran_.push_back(id);
    }
}

std::span<const JobId> Replay::members_of(std::size_t job) const {
    const std::size_t end = job + 1 < jobs_.size() ? jobs_[job + 1].first : ran_.size();
    return std::span(ran_).subspan(jobs_[job].first, end - jobs_[job].first);
}

const JobSummary& Replay::first_of(std::size_t job) const {
    return costs_->summary.jobs[ran_[jobs_[job].first]];
}

const record::SlotRow& Replay::row_of(SlotId slot) const {
    return costs_->summary.slots[id_at<SlotId>(first_slot_ + index_of(slot))];
}

/// Gives each job its demand on the hardware, and returns the first that does not fit.
std::optional<std::size_t> Replay::fit_jobs(const auto& pool_of) {
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
        if (first_of(i).job.slots < 1) return i;
        jobs_[i].demand = demand_of(first_of(i), pool_of(i));
    }
    FitCheck check(hardware_.cluster);
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
        if (!check.fits(jobs_[i].demand)) return i;
    }
    return std::nullopt;
}

void Replay::adopt_own_slots() {
    const RunSummary& run = costs_->summary;
    const IdVector<LegId, Interval> busy = busy_spans(run);
    for (std::size_t count = run.legs.size(); count > 0; --count) {
        leg_ = id_at<LegId>(count - 1);
        if (busy[leg_].length() < 0) continue;
        const LegCluster slots = cluster_of(run, leg_);
        hardware_ = {slots.cluster, scores_in(slots, run, ScoresAt::end), link_costs_in(run)};
        std::map<PoolId, PoolId> pools;
        const auto pool_of = [&](std::size_t job) {
            const auto [pool, is_new] = pools.try_emplace(first_of(job).job.pool);
            if (is_new) {
                pool->second = hardware_.cluster.find_or_add(pool_in(slots, run, pool->first));
            }
            return pool->second;
        };
        if (fit_jobs(pool_of)) continue;
        first_slot_ = slots.first_slot;
        first_scores_ = scores_in(slots, run, ScoresAt::start);
        for (const SlotId id : slots.cluster.slots.ids()) {
            draws_.add(power_.of(slots.recorded_id(id)));
        }
        return;
    }
    throw InputError(
        fmt::format("{}: no one leg of this run has slots for all of its jobs; simulate it on a "
                    "--profile that has",
                    run.path().string()));
}

void Replay::adopt(SimulatedHardware other) {
    const RunSummary& run = costs_->summary;
    is_elsewhere_ = true;
    leg_ = run.slots[run.jobs[ran_.back()].ranks.back().slot].leg;
    const LegCluster slots = cluster_of(run, leg_);
    const SimulatedHardware own{slots.cluster, scores_in(slots, run, ScoresAt::start)};
    has_common_model_ = score_scale(own, other, mixed_class).has_value();
    other.scores = comparable_scores(own, other);
    hardware_ = std::move(other);
    first_scores_ = hardware_.scores;

    const Cluster& cluster = hardware_.cluster;
    std::map<std::pair<bool, std::string>, SlotDraw> models;
    std::set<Bytes> sizes;
    for (const Slot& slot : cluster.slots) {
        const auto [model, is_new] =
            models.try_emplace({!slot.gpu, slot.gpu ? slot.gpu->name : ""});
        if (is_new) model->second = power_.of_other(slot, leg_);
        draws_.add(model->second);
        if (slot.gpu) sizes.insert(static_cast<Bytes>(slot.gpu->memory_bytes));
    }
    const auto gpu_bytes = [&](std::size_t job) {
        return use_alone(*costs_, members_of(job)).memory_bytes;
    };
    std::map<std::pair<PoolId, Bytes>, PoolId> pools;
    const auto pool_of = [&](std::size_t job) {
        const auto enough = sizes.lower_bound(gpu_bytes(job));
        const Bytes least = enough == sizes.end() ? unlimited_bytes : *enough;
        const auto [pool, is_new] = pools.try_emplace({first_of(job).job.pool, least});
        if (is_new) {
            pool->second =
                hardware_.cluster.find_or_add(pool_on(cluster, run, pool->first.first, least));
        }
        return pool->second;
    };
    if (const auto misfit = fit_jobs(pool_of)) {
        throw InputError(fmt::format(
            "{}: job {} needs {}, which the {} of {} cannot give it ({}); simulate it on a larger "
            "cluster",
            run.path().string(), in_quotes(first_of(*misfit).job.name),
            describe_needs(jobs_[*misfit].demand, gpu_bytes(*misfit)),
            counted(cluster.slots.size(), "slot"), counted(cluster.nodes.size(), "node"),
            describe_devices(cluster)));
    }
}

void Replay::give_classes() {
    const DeviceKinds kinds(hardware_.cluster, first_scores_);
    const ClassId mixed = find_class(first_scores_, mixed_class).value_or(ClassId{});
    const Scores given = first_scores_;
    std::map<std::pair<ClassId, std::vector<double>>, ClassId> made;
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
        const JobSummary& past = first_of(i);
        const ClassId base = jobs_[i].job_class =
            find_class(given, past.job.job_class).value_or(mixed);
        const std::vector<double> factors = speeds_.factors_of(past.kind(), kinds).release();
        const auto [least, most] = std::ranges::minmax(factors);
        constexpr double negligible = 1.001;
        if (most <= least * negligible) {
            jobs_[i].factor = least;
            continue;
        }
        const auto [own, is_new] = made.try_emplace({base, factors});
        if (is_new) {
            ClassScores scores{class_of_sweep(given[base].name, past.kind()),
                               hardware_.scores[base].of};
            first_scores_.add({scores.name, given[base].of});
            for (const SlotId slot : scores.of.ids()) {
                scores.of[slot] *= factors[index_of(kinds.of(slot))];
            }
            own->second = hardware_.scores.add(std::move(scores));
        }
        jobs_[i].job_class = own->second;
    }
}

Workload Replay::workload(std::optional<double> locality_penalty) const {
    Workload workload;
    std::map<std::string_view, KindId> kinds;
    for (std::size_t i = 0; i < jobs_.size(); ++i) {
        const JobSummary& past = first_of(i);
        const record::JobRow& row = past.job;
        const auto [kind, is_new] = kinds.try_emplace(past.kind(), id_at<KindId>(kinds.size()));
        if (is_new) workload.kind_names.push_back(past.kind());
        Seconds work = 0;
        Seconds estimate = 0;
        for (const JobId id : members_of(i)) {
            work += speeds_.work_of(costs_->summary.jobs[id], locality_penalty);
            estimate += costs_->summary.jobs[id].job.estimate;
        }
        Demand demand = jobs_[i].demand;
        demand.shares = row.share != 0 && demand.slots == 1 && !demand.is_fractional();
        const JobRequest request{
            .demand = demand,
            .job_class = jobs_[i].job_class,
            .sweep = kind->second,
            .priority = row.priority,
            .estimate = std::isfinite(estimate) ? std::optional(estimate) : std::nullopt,
            .checkpoints = row.checkpoints != 0,

            .locality_penalty =
                locality_penalty.value_or(ratio_or_one(past.attempts.back().locality_penalty)),
            .kind = kind->second,
            .max_parallel = static_cast<std::uint32_t>(std::max(0, row.max_parallel))};
        workload.jobs.push_back(
            {request, 0, work * jobs_[i].factor, use_alone(*costs_, members_of(i))});
        workload.names.push_back(row.name);
    }
    add_dependencies(workload);
    return workload;
}

void Replay::add_dependencies(Workload& workload) const {
    const RunSummary& run = costs_->summary;
    const auto holding = [&](std::size_t place) {
        return static_cast<std::size_t>(std::ranges::upper_bound(jobs_, place, {}, &Job::first) -
                                        jobs_.begin() - 1);
    };
    const auto places_of = [&](JobId first, JobId last) {
        const auto from = std::ranges::lower_bound(ran_, first) - ran_.begin();
        const auto past = std::ranges::upper_bound(ran_, last) - ran_.begin();
        if (from >= past) return JobRange{};
        return JobRange{holding(static_cast<std::size_t>(from)),
                        holding(static_cast<std::size_t>(past - 1)) + 1};
    };
    SkipCauses skip_causes(run);
    // Each leg records the dependencies anew, and a job's are those under which it last ran.
    for (const record::DependencyRow& row : run.dependencies) {
        const JobRange own = places_of(row.job, row.job);
        if (own.size() == 0 || run.slots[run.jobs[row.job].ranks.back().slot].leg != row.leg) {
            continue;
        }
        std::vector<Prerequisite>& after = workload.jobs[own.first].request.after;
        after.emplace_back(places_of(row.first, row.last));
        if (const auto cause = skip_causes.last_behind(row)) {
            after.emplace_back(places_of(*cause, *cause));
        }
    }
}

double Replay::watts_of(std::size_t job) const {
    const JobDraw draw = power_.added_by(members_of(job));
    return draw.gpu_watts + draw.host_watts;
}

/// On another model of GPU, what a job adds goes by the two models' rated power.
double Replay::watts_on(std::size_t job, SlotId slot) const {
    const SlotDraw& then = power_.of(first_of(job).ranks.back().slot);
    if (!draws_.has(slot) || draws_[slot].gpu == then.gpu) return watts_of(job);
    const double ratio = draws_[slot].rated_watts / then.rated_watts;
    if (std::isnan(ratio) && !is_elsewhere_) return watts_of(job);
    const JobDraw draw = power_.added_by(members_of(job));
    return draw.gpu_watts * ratio + draw.host_watts;
}

Replayed Replay::run(Simulation simulation, const std::vector<SimulatedJob>& jobs,
                     const Slots& released) const {
    simulation.least_report_window = 1;  // about how often a live run hears of steps and use
    std::vector<Slots> last_slots(jobs.size());
    simulation.on_start = [&](Time /*now*/, const StartAttempt& start) {
        last_slots[index_of(start.job)] = start.slots;
    };
    Replayed result{simulate(simulation, jobs)};
    result.makespan = std::ranges::max(result.outcomes, {}, &JobOutcome::finish).finish;

    const Seconds seconds = costs_->summary.seconds() - makespan_ + result.makespan;
    double joules = power_.other_joules(seconds);
    CloudPrice rent;
    for (const SlotId slot : draws_.ids()) {
        if (std::ranges::binary_search(released, slot)) continue;
        joules += draws_[slot].idle_watts() * seconds;
        rent.per_hour += draws_[slot].rent_per_hour;
    }
    for (std::size_t i = 0; i < jobs.size(); ++i) {
        const JobRequest& request = jobs[i].request;
        if (last_slots[i].empty()) continue;
        // Neighbours make a job take longer, but give it no more to do.
        const Sensitivity sensitivity{request.job_class, request.locality_penalty.value_or(1)};
        const Seconds working =
            request.demand.shares || request.demand.is_fractional()
                ? jobs[i].work * simulation.truth.slowdown(sensitivity, last_slots[i])
                : result.outcomes[i].held;
        joules += watts_on(i, last_slots[i].front()) * working;
    }
    const Charge& total = costs_->total;
    result.cost = {seconds,
                   {.footprint = total.footprint().times(joules / total.device_joules())},
                   rent.of(seconds)};
    return result;
}

std::string Replay::describe() const {
    const RunSummary& run = costs_->summary;
    std::string text = fmt::format("The run itself, under {} and {}, had a makespan of {}.",
                                   run.run.placement, run.run.order, duration(makespan_));
    if (run.legs.size() > 1) {
        text += fmt::format(" That is the sum over its {} legs", run.legs.size());
        text += is_elsewhere_
                    ? "."
                    : fmt::format(", and the slots are those of leg {}.", index_of(leg_) + 1);
    }
    if (!is_elsewhere_) {
        if (run.slow_slots.empty()) return text;
        return text +
               " Slots turned slow during it, and are simulated with their last scores throughout.";
    }
    text +=
        has_common_model_
            ? " The scores are scaled so that the GPUs of the run's own models keep their speed."
            : " A score of 1 is taken to be as fast as it was in the run.";
    return text +
           " A GPU of another model draws in proportion to its rated power, and the energy is "
           "unknown where either model has none.";
}

}  // namespace berth::analysis
