// Ribbon's search, on the tuner's Gaussian process. It maximises
//     share / target / 2                    for a pool that fails
//     1/2 + (1 - price / most price) / 2    for one that passes
#include <algorithm>

#include "policies/core/statistics.hpp"
#include "policies/sizing/market.hpp"
#include "policies/tuning/gaussian_process.hpp"

namespace berth {
namespace {

constexpr std::size_t random_trials = 2;
constexpr std::size_t most_steps = 200;
constexpr std::size_t most_candidates = 20'000;
constexpr int fitting_steps = 5;

/// By which a pool must be expected to beat the best.
constexpr double margin = 0.1;

class RibbonSearch {
public:
    RibbonSearch(const Market& market, double rate)
        : market_(&market), rate_(rate), open_(market.pools_within(never, most_candidates).pools) {
        for (const InstanceType& type : market.types) {
            space_.parameters.push_back(
                {type.name, 0, static_cast<double>(std::max<std::size_t>(1, type.most))});
        }
        if (!open_.empty()) most_price_ = market.price_of(open_.back());
    }

    Sizing run(Random random) {
        GaussianProcess process(space_);
        while (!open_.empty() && sizing_.trials < random_trials + most_steps) {
            const std::size_t next = sizing_.trials < random_trials ? random.below(open_.size())
                                                                    : most_promising(process);
            try_out(Counts(open_[next]));
        }
        return sizing_;
    }

private:
    [[nodiscard]] Point point_of(const Counts& counts) const {
        Point point;
        for (std::size_t i = 0; i < counts.size(); ++i) {
            point.push_back(space_.parameters[i].coordinate_of(static_cast<double>(counts[i])));
        }
        return point;
    }

    [[nodiscard]] std::size_t most_promising(GaussianProcess& process) const {
        const double centre = mean(scores_);
        const double spread = std::max(standard_deviation(scores_), 1e-3);
        std::vector<double> losses;
        losses.reserve(scores_.size());
        for (const double score : scores_) losses.push_back((centre - score) / spread);
        process.learn(tried_, losses, fitting_steps);

        std::vector<Point> points;
        points.reserve(open_.size());
        for (const Counts& counts : open_) points.push_back(point_of(counts));
        const std::vector<Posterior> estimates = process.predict(points);
        const double to_beat = std::ranges::min(losses) - margin / spread;
        const auto best = std::ranges::max_element(estimates, {}, [&](Posterior posterior) {
            return log_expected_improvement(posterior, to_beat);
        });
        return static_cast<std::size_t>(best - estimates.begin());
    }

    void try_out(const Counts& counts) {
        const double target = market_->test.rules.on_time_target;
        const double share = market_->test.on_time_share(market_->replicas_in(counts), rate_);
        const double price = market_->price_of(counts);
        const bool passes = share >= target;
        ++sizing_.trials;
        tried_.push_back(point_of(counts));
        scores_.push_back(passes ? 1 - price / most_price_ / 2 : share / target / 2);
        if (passes) sizing_ = {counts, sizing_.trials, sizing_.trials};

        std::erase_if(open_, [&](const Counts& other) {
            if (passes) return market_->price_of(other) >= price;
            return other == counts ||
                   (other[0] < counts[0] && std::ranges::equal(other, counts, std::less_equal{}));
        });
    }

    const Market* market_;
    double rate_;
    std::vector<Counts> open_;
    Space space_;
    double most_price_ = 0;
    std::vector<Point> tried_;
    std::vector<double> scores_;
    Sizing sizing_;
};

}  // namespace

Sizing search_as_ribbon(const Market& market, double rate, std::uint64_t seed) {
    return RibbonSearch(market, rate).run(Random(seed));
}

}  // namespace berth
