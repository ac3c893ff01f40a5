#include "analysis/replay/recorded_speeds.hpp"

#include <algorithm>
#include <cmath>
#include <set>

namespace berth::analysis {
namespace {

/// Two legs' scores for one kind of device differ by less than this, in logarithms.
constexpr double probe_scatter = 0.15;

double score_at(const std::map<Time, double>& changes, Time time) {
    const auto later = changes.upper_bound(time);
    return later == changes.begin() ? 1 : std::prev(later)->second;
}

bool was_abandoned(const JobSummary& job, const record::AttemptRow& attempt) {
    return job.job.checkpoints == 0 && (attempt.end_reason == record::EndReason::parted ||
                                        attempt.end_reason == record::EndReason::crowded_out);
}

}  // namespace

RecordedSpeeds::RecordedSpeeds(const RunSummary& run) : run_(&run) {
    const LinkCosts link_costs = link_costs_in(run);
    for (const LegId id : run.legs.ids()) {
        LegCluster leg = cluster_of(run, id);
        Interconnect links(leg.cluster, link_costs);
        DeviceKinds kinds(leg.cluster, scores_in(leg, run, ScoresAt::start));
        legs_.add({std::move(leg), std::move(links), std::move(kinds)});
    }
    for (const record::ScoreRow& row : run.score_changes) {
        if (std::isnan(row.time)) continue;
        score_changes_[{row.job_class, row.slot}][row.time] = ratio_or_one(row.score);
    }
    for (const record::SpeedRow& row : run.speeds) {
        if (run.slots.has(row.slot)) speeds_[row.sweep].push_back(&row);
    }
}

IdVector<DeviceId, double> RecordedSpeeds::factors_of(const std::string& sweep,
                                                      const DeviceKinds& kinds) const {
    const auto rows = speeds_.find(sweep);
    if (rows == speeds_.end()) return IdVector<DeviceId, double>(kinds.size(), 1.0);
    double sum = 0;
    for (const record::SpeedRow* row : rows->second) sum += std::log(ratio_or_one(row->factor));
    IdVector<DeviceId, double> factors(kinds.size(),
                                       std::exp(sum / static_cast<double>(rows->second.size())));

    // Of the rows that a kind could stand for, it takes the latest of the nearest in score.
    IdVector<DeviceId, double> nearest(kinds.size(), never);
    for (const record::SpeedRow* row : rows->second) {
        const double score = ratio_or_one(row->score);
        const auto kind = kinds.find(run_->slots[row->slot].device, score);
        if (!kind) continue;
        const double distance = std::abs(std::log(kinds[*kind].score / score));
        if (distance > nearest[*kind] + probe_scatter) continue;
        nearest[*kind] = distance;
        factors[*kind] = ratio_or_one(row->factor);
    }
    return factors;
}

/// The constant score at which a job on those slots would have done as much while it held them.
double RecordedSpeeds::steady_score(const std::string& job_class,
                                    std::span<const RankSummary> ranks) const {
    const Interval held = ranks.front().held;
    if (!(held.length() > 0)) return 1;
    std::vector<const std::map<Time, double>*> of_slots;
    std::set<Time> moments{held.start, held.end};
    for (const RankSummary& rank : ranks) {
        const auto found = score_changes_.find({job_class, rank.slot});
        if (found == score_changes_.end()) continue;
        const std::map<Time, double>& changes = *of_slots.emplace_back(&found->second);
        for (auto change = changes.upper_bound(held.start);
             change != changes.end() && change->first < held.end; ++change) {
            moments.insert(change->first);
        }
    }
    Seconds work = 0;
    for (auto from = moments.begin(), to = std::next(from); to != moments.end(); from = to++) {
        double worst = of_slots.size() < ranks.size() ? 1 : 0;
        for (const auto* changes : of_slots) worst = std::max(worst, score_at(*changes, *from));
        work += (*to - *from) / worst;
    }
    return held.length() / work;
}

double RecordedSpeeds::slowdown_of(const JobSummary& job, const record::AttemptRow& attempt,
                                   double locality_penalty) const {
    const std::span<const RankSummary> ranks = job.ranks_of(attempt.attempt);
    if (ranks.empty()) return 1;
    const Leg& leg = legs_[run_->slots[ranks.front().slot].leg];
    Slots own;
    for (const RankSummary& rank : ranks) {
        if (leg.slots.has(rank.slot)) own.push_back(leg.slots.own_id(rank.slot));
    }
    const double score = steady_score(job.job.job_class, ranks);
    if (own.empty()) return score;

    // A gang goes at the pace of the slot on which its score times its factor is highest.
    const IdVector<DeviceId, double> factors = factors_of(job.kind(), leg.kinds);
    double worst_score = 0;
    double worst_product = 0;
    const auto last_score = [&](SlotId slot) {
        const auto& last = run_->scores[leg.slots.recorded_id(slot)];
        const auto found = last.find(job.job.job_class);
        return found == last.end() ? 1 : ratio_or_one(found->second);
    };
    for (const SlotId slot : own) {
        worst_score = std::max(worst_score, last_score(slot));
        worst_product = std::max(worst_product, last_score(slot) * factors[leg.kinds.of(slot)]);
    }
    return score * worst_product / worst_score *
           leg.links.penalty(leg.links.level_of(own), locality_penalty);
}

Seconds RecordedSpeeds::work_of(const JobSummary& job,
                                std::optional<double> locality_penalty) const {
    if (job.attempts.empty()) return 0;
    const double penalty =
        locality_penalty.value_or(ratio_or_one(job.attempts.back().locality_penalty));
    return job.work(run_->run.end, [&](const record::AttemptRow& attempt) {
        if (was_abandoned(job, attempt)) return never;
        return slowdown_of(job, attempt, penalty) * ratio_or_one(attempt.crowding);
    });
}

}  // namespace berth::analysis
