#include "analysis/results/curves.hpp"

#include <algorithm>
#include <cmath>

namespace berth::analysis {

void Curve::add(const record::MetricRow& row) {
    if (row.of.attempt < attempt_) return;
    if (row.of.attempt > attempt_) begin_attempt(row);
    Rank& rank = ranks_[row.of.rank];
    ++values_;
    repeats_ += row.step == rank.step ? 1U : 0U;
    has_gone_back_ |= row.step < rank.step;
    rank.step = row.step;

    const std::size_t position = length_before_attempt_ + rank.values++;
    length_ = std::max(length_, position + 1);
    while (position / values_per_point_ >= most_points_) join_pairs();
    const std::size_t place = position / values_per_point_;
    if (place >= points_.size()) points_.resize(place + 1);
    // A value from before the first step, such as an untrained model's, stands at the start.
    points_[place].step.add(static_cast<double>(std::max<std::int64_t>(row.step, 0)));
    points_[place].value.add(row.value);
}

/// An attempt that goes on from a checkpoint does again what came after it. One whose steps start
/// from the beginning has only numbered them anew.
void Curve::begin_attempt(const record::MetricRow& first) {
    const auto step = static_cast<double>(first.step);
    if (!points_.empty() && follows_steps() && step > points_.front().step.value) {
        while (points_.back().step.value >= step) points_.pop_back();
        length_ = std::min(length_, points_.size() * values_per_point_);
    } else if (!points_.empty()) {
        has_gone_back_ = true;
    }
    attempt_ = first.of.attempt;
    length_before_attempt_ = length_;
    ranks_.clear();
}

void Curve::join_pairs() {
    std::vector<Point> joined((points_.size() + 1) / 2);
    for (std::size_t i = 0; i < points_.size(); ++i) {
        joined[i / 2].step.add(points_[i].step);
        joined[i / 2].value.add(points_[i].value);
    }
    points_ = std::move(joined);
    values_per_point_ *= 2;
}

double Curve::best(bool is_highest) const {
    double best = unknown;
    for (const auto& [step, mean] : points_) {
        if (!std::isfinite(mean.value)) continue;
        best = is_highest ? std::fmax(best, mean.value) : std::fmin(best, mean.value);
    }
    return best;
}

std::vector<Curve> read_curves(const RunSummary& run, std::span<const WantedCurve> wanted,
                               std::size_t most_points) {
    std::vector<Curve> curves(wanted.size(), Curve(most_points));
    if (wanted.empty()) return curves;
    IdVector<JobId, std::vector<std::size_t>> places(run.jobs.size());
    for (std::size_t i = 0; i < wanted.size(); ++i) places[wanted[i].job].push_back(i);

    record::RecordReader(run.path()).for_each<record::MetricRow>([&](const record::MetricRow& row) {
        // A live run may have gained jobs since it was summarised.
        if (!places.has(row.of.job)) return;
        for (const std::size_t place : places[row.of.job]) {
            const JobMetric& metric = *wanted[place].metric;
            if (row.metric == metric.number &&
                run.jobs[row.of.job].is_part_of(row.of.attempt, metric.attempt)) {
                curves[place].add(row);
            }
        }
    });
    return curves;
}

}  // namespace berth::analysis
