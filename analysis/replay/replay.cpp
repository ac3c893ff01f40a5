#include "analysis/replay/replay.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "analysis/replay/skip_causes.hpp"
#include "base/text.hpp"
#include "policies/placement/packed.hpp"

namespace berth::analysis {
namespace {

/// One leg's slots, which have consecutive ids in the record and are numbered from 0 here.
struct LegCluster {
    Cluster cluster;
    std::size_t first_slot = 0;

    [[nodiscard]] SlotId own_id(SlotId recorded) const {
        return id_at<SlotId>(index_of(recorded) - first_slot);
    }
    [[nodiscard]] SlotId recorded_id(SlotId own) const {
        return id_at<SlotId>(index_of(own) + first_slot);
    }
    [[nodiscard]] bool has(SlotId recorded) const {
        return index_of(recorded) >= first_slot && cluster.slots.has(own_id(recorded));
    }
};

LegCluster cluster_of(const RunSummary& run, LegId leg) {
    auto row = std::ranges::find(run.slots, leg, &record::SlotRow::leg);
    LegCluster result{.first_slot = static_cast<std::size_t>(row - run.slots.begin())};
    Cluster& cluster = result.cluster;
    for (NodeId node{}; row != run.slots.end() && row->leg == leg; ++row) {
        if (cluster.nodes.empty() || cluster.nodes[node].name != row->node) {
            const std::vector<std::string_view> switches = split(row->switches);
            node = cluster.nodes.add(
                {.name = row->node, .switches = {switches.begin(), switches.end()}});
            if (!std::isnan(row->node_ram_bytes)) {
                cluster.nodes[node].ram_bytes = row->node_ram_bytes;
            }
        }
        Slot slot{.node = node, .number = row->number, .island = row->island};
        if (row->is_gpu()) {
            slot = with_described_gpu(
                slot, {row->uuid, row->device, static_cast<std::uint64_t>(row->memory_bytes)});
        }
        cluster.slots.add(std::move(slot));
    }
    return result;
}

/// A recorded pool among a leg's slots. Another leg's pool becomes the slots of the same models, or
/// failing those the GPUs or the CPUs, or failing those all.
Pool pool_in(const LegCluster& leg, const RunSummary& run, PoolId recorded) {
    std::set<SlotId> slots;
    std::set<std::string_view> devices;
    std::set<bool> kinds;
    for (const record::PoolRow& row : run.pools) {
        if (row.pool != recorded) continue;
        slots.insert(row.slot);
        devices.insert(run.slots[row.slot].device);
        kinds.insert(run.slots[row.slot].is_gpu());
    }
    IdVector<SlotId, int> likeness;
    int best = 0;
    for (const SlotId id : leg.cluster.slots.ids()) {
        const record::SlotRow& slot = run.slots[leg.recorded_id(id)];
        const std::array matches{kinds.contains(slot.is_gpu()), devices.contains(slot.device),
                                 slots.contains(slot.slot)};
        likeness.add(static_cast<int>(std::ranges::count(matches, true)));
        best = std::max(best, likeness[id]);
    }
    Pool pool;
    for (const int of_slot : likeness) pool.add(of_slot == best);
    return pool;
}

/// A class that only another leg scored runs equally well on all this leg's slots.
Scores scores_in(const LegCluster& leg, const RunSummary& run) {
    Scores scores;
    for (const record::ScoreRow& row : run.score_changes) {
        const auto known = find_class(scores, row.job_class);
        const ClassId id = known ? *known
                                 : scores.add({row.job_class, IdVector<SlotId, double>(
                                                                  leg.cluster.slots.size(), 1.0)});
        if (leg.has(row.slot)) scores[id].of[leg.own_id(row.slot)] = row.score;
    }
    return scores;
}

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

/// Every score that the run knew, as it changed.
class ScoreHistory {
public:
    explicit ScoreHistory(const std::vector<record::ScoreRow>& rows) {
        for (const record::ScoreRow& row : rows) {
            changes_[{row.job_class, row.slot}][row.time] = row.score;
        }
    }

    /// The constant score at which a job on those slots would have done as much in the interval.
    [[nodiscard]] double steady_score(const std::string& job_class, const Slots& slots,
                                      const Interval& interval) {
        std::set<Time> moments{interval.start, interval.end};
        for (const SlotId slot : slots) {
            const std::map<Time, double>& changes = changes_[{job_class, slot}];
            for (auto change = changes.upper_bound(interval.start);
                 change != changes.end() && change->first < interval.end; ++change) {
                moments.insert(change->first);
            }
        }
        Seconds work = 0;
        for (auto from = moments.begin(), to = std::next(from); to != moments.end(); from = to++) {
            double worst = 0;
            for (const SlotId slot : slots) {
                worst = std::max(worst, score_at(job_class, slot, *from));
            }
            work += (*to - *from) / worst;
        }
        return work > 0 ? interval.length() / work : 1;
    }

private:
    double score_at(const std::string& job_class, SlotId slot, Time time) {
        const std::map<Time, double>& changes = changes_[{job_class, slot}];
        const auto later = changes.upper_bound(time);
        return later == changes.begin() ? 1 : std::prev(later)->second;
    }

    std::map<std::pair<std::string, SlotId>, std::map<Time, double>> changes_;
};

/// The slowdown that each attempt had, from the scores and the links of its own leg's slots.
class RecordedSlowdowns {
public:
    RecordedSlowdowns(const RunSummary& run, const LinkCosts& link_costs)
        : run_(&run), scores_(run.score_changes) {
        for (const LegId leg : run.legs.ids()) clusters_.add(cluster_of(run, leg));
        for (const LegCluster& leg : clusters_) links_.add(Interconnect(leg.cluster, link_costs));
    }

    [[nodiscard]] double of(const JobSummary& job, const record::AttemptRow& attempt,
                            double locality_penalty) {
        const std::span<const RankSummary> ranks = job.ranks_of(attempt.attempt);
        if (ranks.empty()) return 1;
        const LegId leg = run_->slots[ranks.front().slot].leg;
        Slots recorded;
        Slots own;
        for (const RankSummary& rank : ranks) {
            recorded.push_back(rank.slot);
            if (clusters_[leg].has(rank.slot)) own.push_back(clusters_[leg].own_id(rank.slot));
        }
        const Interconnect& links = links_[leg];
        return scores_.steady_score(job.job.job_class, recorded, ranks.front().held) *
               (own.empty() ? 1 : links.penalty(links.level_of(own), locality_penalty));
    }

private:
    const RunSummary* run_;
    ScoreHistory scores_;
    IdVector<LegId, LegCluster> clusters_;
    IdVector<LegId, Interconnect> links_;
};

/// A launcher such as DeepSpeed's is one process that holds the slots of all the job's ranks, so
/// the placements say which slots must share a node, and the number of ranks does not.
Demand demand_of(const JobSummary& past, PoolId pool) {
    const auto slots = static_cast<std::size_t>(past.job.slots);
    const record::RankId first{past.job.job, past.ranks.back().id.attempt, 0};
    const auto together =
        static_cast<std::size_t>(std::ranges::count(past.ranks, first, &RankSummary::id));
    const Bytes ram_per_slot =
        past.job.ram_bytes > 0 ? std::floor(past.job.ram_bytes * past.job.ranks / past.job.slots)
                               : 0;
    return {slots, past.job.shape, pool, together > 0 && slots % together == 0 ? together : 1,
            ram_per_slot};
}

}  // namespace

Replay::Replay(const std::filesystem::path& path) : costs_(costs_of(record::RecordReader(path))) {
    const RunSummary& run = costs_.summary;
    for (const JobId id : run.jobs.ids()) {
        if (run.jobs[id].seconds > 0 && !run.jobs[id].ranks.empty()) ran_.push_back(id);
    }
    if (ran_.empty()) {
        throw InputError(fmt::format(
            "{}: no job of this run was started, so there is nothing to simulate; name another",
            path.string()));
    }
    const IdVector<LegId, Interval> busy = busy_spans(run);
    for (std::size_t count = run.legs.size(); count > 0; --count) {
        const auto leg = id_at<LegId>(count - 1);
        if (busy[leg].length() >= 0 && adopt_slots_of(leg)) return;
    }
    throw InputError(fmt::format(
        "{}: no one leg of this run has slots for all of its jobs; simulate its job file with "
        "--history, on a --profile that has",
        path.string()));
}

bool Replay::adopt_slots_of(LegId leg) {
    const RunSummary& run = costs_.summary;
    const LegCluster slots = cluster_of(run, leg);
    leg_ = leg;
    hardware_ = {slots.cluster, scores_in(slots, run), {}};
    for (const record::LinkRow& link : run.links) {
        hardware_.link_costs[static_cast<std::size_t>(link.level)] = link.cost;
    }
    demands_.clear();
    std::map<PoolId, PoolId> pools;
    for (const JobId id : ran_) {
        const record::JobRow& job = run.jobs[id].job;
        if (job.slots < 1 || !find_class(hardware_.scores, job.job_class)) return false;
        const auto [pool, is_new] = pools.try_emplace(job.pool);
        if (is_new) pool->second = hardware_.cluster.find_or_add(pool_in(slots, run, job.pool));
        demands_.push_back(demand_of(run.jobs[id], pool->second));
    }
    const FreeSlots empty(hardware_.cluster);
    return std::ranges::all_of(
        demands_, [&](const Demand& demand) { return pack(empty, demand).has_value(); });
}

Workload Replay::workload(std::optional<double> locality_penalty) const {
    const RunSummary& run = costs_.summary;
    RecordedSlowdowns slowdowns(run, hardware_.link_costs);
    Workload workload;
    std::map<std::string, KindId> kinds;
    for (const JobId id : ran_) {
        const JobSummary& past = run.jobs[id];
        const record::JobRow& row = past.job;
        const auto [kind, is_new] = kinds.try_emplace(past.kind(), id_at<KindId>(kinds.size()));
        if (is_new) workload.kind_names.push_back(past.kind());
        const Sensitivity sensitivity{
            find_class(hardware_.scores, row.job_class).value_or(ClassId{}),
            locality_penalty.value_or(past.attempts.back().locality_penalty)};
        const JobRequest request{
            .demand = demands_[workload.jobs.size()],
            .job_class = sensitivity.job_class,
            .sweep = kind->second,
            .priority = row.priority,
            .estimate = std::isnan(row.estimate) ? std::nullopt : std::optional(row.estimate),
            .checkpoints = row.checkpoints != 0,
            .locality_penalty = sensitivity.locality_penalty,
            .kind = kind->second,
            .max_parallel = static_cast<std::uint32_t>(std::max(0, row.max_parallel))};
        const auto slowdown_of = [&](const record::AttemptRow& attempt) {
            return slowdowns.of(past, attempt, sensitivity.locality_penalty);
        };
        workload.jobs.push_back({request, 0, past.work(run.run.end, slowdown_of)});
        workload.names.push_back(row.name);
    }
    const auto place_of = [&](JobId id) {
        return static_cast<std::size_t>(std::ranges::lower_bound(ran_, id) - ran_.begin());
    };
    SkipCauses skip_causes(run);
    // Each leg records the dependencies anew, and a job's are those under which it last ran.
    for (const record::DependencyRow& row : run.dependencies) {
        if (!std::ranges::binary_search(ran_, row.job) ||
            run.slots[run.jobs[row.job].ranks.back().slot].leg != row.leg) {
            continue;
        }
        const auto places_of = [&](JobId first, JobId last) {
            return JobRange{place_of(first), place_of(id_at<JobId>(index_of(last) + 1))};
        };
        std::vector<Prerequisite>& after = workload.jobs[place_of(row.job)].request.after;
        after.emplace_back(places_of(row.first, row.last));
        if (const auto cause = skip_causes.last_behind(row)) {
            after.emplace_back(places_of(*cause, *cause));
        }
    }
    return workload;
}

Seconds Replay::recorded_makespan() const {
    Seconds sum = 0;
    for (const Interval& span : busy_spans(costs_.summary)) sum += std::max(0.0, span.length());
    return sum;
}

Charge Replay::cost_of(const std::vector<JobOutcome>& outcomes, Seconds makespan) const {
    const RunSummary& run = costs_.summary;
    const auto slot_count = static_cast<double>(hardware_.cluster.slots.size());
    const Seconds seconds = run.seconds() - recorded_makespan() + makespan;
    Seconds unheld_then = 0;
    CloudPrice rent;
    for (const record::SlotRow& slot : run.slots) {
        unheld_then += run.legs[slot.leg].end - run.legs[slot.leg].start;
        if (slot.leg == leg_) {
            rent.per_hour += hourly_rent(slot, costs_.pricing.of(leg_).cloud_prices);
        }
    }
    Seconds unheld_now = slot_count * seconds;
    double joules = to_joules(costs_.energy.other.total().total()) * seconds / run.seconds();
    for (std::size_t i = 0; i < ran_.size(); ++i) {
        const JobSummary& past = run.jobs[ran_[i]];
        joules += to_joules(costs_.jobs[ran_[i]].energy.total().total()) * outcomes[i].held /
                  past.seconds;
        unheld_then -= past.seconds * past.job.slots;
        unheld_now -= outcomes[i].held * past.job.slots;
    }
    if (unheld_then > 0) {
        joules += to_joules(costs_.energy.unallocated.total().total()) * unheld_now / unheld_then;
    }

    return {seconds,
            {.footprint = costs_.total.footprint().times(joules / costs_.total.device_joules())},
            rent.of(seconds)};
}

}  // namespace berth::analysis
