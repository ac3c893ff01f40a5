#include "analysis/replay/replay.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "base/text.hpp"
#include "policies/placement/packed.hpp"

namespace berth::analysis {
namespace {

Cluster recorded_cluster(const record::RecordReader& record, const RunSummary& run) {
    if (run.legs.size() > 1) {
        throw InputError(fmt::format(
            "{}: was resumed, so no one set of slots ran it; simulate its job file with --history",
            run.record.string()));
    }
    Cluster cluster;
    NodeId node{};
    for (const record::SlotRow& row : run.slots) {
        if (cluster.nodes.empty() || cluster.nodes[node].name != row.node) {
            const std::vector<std::string_view> switches = split(row.switches);
            node = cluster.nodes.add(
                {.name = row.node, .switches = {switches.begin(), switches.end()}});
        }
        Slot slot{.node = node, .number = row.number, .island = row.island};
        if (row.is_gpu()) {
            slot = with_described_gpu(
                slot, {row.uuid, row.device, static_cast<std::uint64_t>(row.memory_bytes)});
        }
        cluster.slots.add(std::move(slot));
    }
    record.for_each<record::PoolRow>([&](const record::PoolRow& row) {
        if (index_of(row.pool) == cluster.pools.size()) {
            cluster.pools.add(Pool(cluster.slots.size(), false));
        }
        std::ignore = referred_to(record, cluster.slots, row.slot);
        referred_to(record, cluster.pools, row.pool)[row.slot] = true;
    });
    return cluster;
}

SimulatedHardware recorded_hardware(const record::RecordReader& record, const RunSummary& run) {
    SimulatedHardware hardware{recorded_cluster(record, run)};
    record.for_each<record::ScoreRow>([&](const record::ScoreRow& row) {
        const auto known = find_class(hardware.scores, row.job_class);
        const ClassId id = known ? *known
                                 : hardware.scores.add({row.job_class, IdVector<SlotId, double>(
                                                                           run.slots.size(), 1.0)});
        referred_to(record, hardware.scores[id].of, row.slot) = row.score;
    });
    record.for_each<record::LinkRow>([&](const record::LinkRow& row) {
        hardware.link_costs[static_cast<std::size_t>(row.level)] = row.cost;
    });
    return hardware;
}

/// Every score that the run knew, as it changed.
class ScoreHistory {
public:
    explicit ScoreHistory(const record::RecordReader& record) {
        record.for_each<record::ScoreRow>([&](const record::ScoreRow& row) {
            changes_[{row.job_class, row.slot}][row.time] = row.score;
        });
    }

    /// That at which a job on those slots would have got as much done in the interval.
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

Demand demand_of(const record::JobRow& job) {
    const bool ranks_are_whole =
        job.ranks > 0 && job.slots > job.ranks && job.slots % job.ranks == 0;
    return {static_cast<std::size_t>(job.slots), job.shape, job.pool,
            static_cast<std::size_t>(ranks_are_whole ? job.slots / job.ranks : 1)};
}

}  // namespace

Replay::Replay(const std::filesystem::path& path)
    : record_(path),
      costs_(costs_of(record_)),
      hardware_(recorded_hardware(record_, costs_.summary)) {
    const FreeSlots empty(hardware_.cluster);
    for (const JobId id : costs_.summary.jobs.ids()) {
        const JobSummary& past = costs_.summary.jobs[id];
        if (past.seconds <= 0) continue;
        ran_.push_back(id);
        const Demand demand = demand_of(past.job);
        if (!hardware_.cluster.pools.has(demand.pool) || !pack(empty, demand) ||
            !find_class(hardware_.scores, past.job.job_class)) {
            record_.reject("a job does not fit the slots that it ran on");
        }
    }
    if (ran_.empty()) {
        throw InputError(fmt::format(
            "{}: no job of this run was started, so there is nothing to simulate; name another",
            path.string()));
    }
}

Workload Replay::workload(std::optional<double> locality_penalty) const {
    const RunSummary& run = costs_.summary;
    const SpeedModel model{hardware_.cluster, hardware_.scores,
                           Interconnect(hardware_.cluster, hardware_.link_costs)};
    ScoreHistory scores(record_);
    Workload workload;
    for (const JobId id : ran_) {
        const JobSummary& past = run.jobs[id];
        const record::JobRow& row = past.job;
        if (workload.kind_names.empty() || workload.kind_names.back() != past.kind()) {
            workload.kind_names.push_back(past.kind());
        }
        const Sensitivity sensitivity{
            find_class(model.scores, row.job_class).value_or(ClassId{}),
            locality_penalty.value_or(past.attempts.back().locality_penalty)};
        const JobRequest request{
            .demand = demand_of(row),
            .job_class = sensitivity.job_class,
            .priority = row.priority,
            .estimate = std::isnan(row.estimate) ? std::nullopt : std::optional(row.estimate),
            .checkpoints = row.checkpoints != 0,
            .locality_penalty = sensitivity.locality_penalty,
            .kind = id_at<KindId>(workload.kind_names.size() - 1)};
        const auto slowdown_of = [&](const record::AttemptRow& attempt) {
            Slots slots;
            for (const RankSummary& rank : past.ranks_of(attempt.attempt)) {
                slots.push_back(rank.slot);
            }
            if (slots.empty()) return 1.0;
            return scores.steady_score(row.job_class, slots,
                                       {attempt.start, std::fmin(attempt.end, run.run.end)}) *
                   model.interconnect.penalty(model.interconnect.level_of(slots),
                                              sensitivity.locality_penalty);
        };
        workload.jobs.push_back({request, 0, past.work(run.run.end, slowdown_of)});
        workload.names.push_back(row.name);
    }
    const auto place_of = [&](JobId id) {
        return static_cast<std::size_t>(std::ranges::lower_bound(ran_, id) - ran_.begin());
    };
    record_.for_each<record::DependencyRow>([&](const record::DependencyRow& row) {
        if (!std::ranges::binary_search(ran_, row.job) || row.last < row.first) return;
        workload.jobs[place_of(row.job)].request.after.push_back(
            {place_of(row.first), place_of(id_at<JobId>(index_of(row.last) + 1))});
    });
    return workload;
}

Seconds Replay::recorded_makespan() const {
    Interval span{never, -never};
    for (const JobId id : ran_) {
        for (const RankSummary& rank : costs_.summary.jobs[id].ranks) {
            span = {std::min(span.start, rank.held.start), std::max(span.end, rank.held.end)};
        }
    }
    return span.length();
}

Charge Replay::cost_of(const std::vector<JobOutcome>& outcomes, Seconds makespan) const {
    const RunSummary& run = costs_.summary;
    const auto slot_count = static_cast<double>(run.slots.size());
    const Seconds seconds = run.seconds() - recorded_makespan() + makespan;
    Seconds unheld_then = slot_count * run.seconds();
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

    const CloudCost& cloud = costs_.total.cloud;
    return {seconds,
            {.footprint = costs_.total.footprint().times(joules / costs_.total.device_joules())},
            {cloud.low_usd * seconds / run.seconds(), cloud.high_usd * seconds / run.seconds()}};
}

}  // namespace berth::analysis
