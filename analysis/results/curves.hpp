// Learning curves: a metric's values in a job, from first to last, as the mean over its ranks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "analysis/costs/run_summary.hpp"
#include "analysis/costs/running_mean.hpp"

namespace berth::analysis {

/// The ranks' nth values make one point. A curve that would outgrow its room joins its points in
/// pairs, so its memory does not depend on the job's length.
class Curve {
public:
    struct Point {
        RunningMean step;
        RunningMean value;
    };

    /// Requires an even number of points, or SIZE_MAX for no limit.
    explicit Curve(std::size_t most_points) : most_points_(most_points) {}

    /// Takes the rows of a job's attempts in order.
    void add(const record::MetricRow& row);

    [[nodiscard]] const std::vector<Point>& points() const { return points_; }

    /// How many of a rank's values it has taken, and how many of those a whole point stands for.
    [[nodiscard]] std::size_t length() const { return length_; }
    [[nodiscard]] std::size_t values_per_point() const { return values_per_point_; }

    /// Whether steps can be its axis: they never go back, and most values have one of their own.
    [[nodiscard]] bool follows_steps() const { return !has_gone_back_ && 2 * repeats_ < values_; }

    /// The finite extreme; unknown if there is none.
    [[nodiscard]] double best(bool is_highest) const;

private:
    struct Rank {
        std::size_t values = 0;
        std::int64_t step = no_number;
    };

    void begin_attempt(const record::MetricRow& first);
    void join_pairs();

    std::size_t most_points_;
    std::vector<Point> points_;
    std::size_t values_per_point_ = 1;
    std::size_t length_ = 0;

    std::int32_t attempt_ = no_number;
    std::size_t length_before_attempt_ = 0;
    std::map<std::int32_t, Rank> ranks_;

    std::size_t values_ = 0;
    std::size_t repeats_ = 0;  ///< The values that came with no new step.
    bool has_gone_back_ = false;
};

struct WantedCurve {
    JobId job{};
    const JobMetric* metric = nullptr;  ///< One of that job's.
};

/// A curve for each that is wanted, in the same order. It reads the run's record again.
[[nodiscard]] std::vector<Curve> read_curves(const RunSummary& run,
                                             std::span<const WantedCurve> wanted,
                                             std::size_t most_points);

}  // namespace berth::analysis
