#include "policies/accounting/rate.hpp"

#include <algorithm>

namespace berth {
namespace {

/// Sums of the same steps in another order differ by less than this share.
constexpr double rounding = 1e-9;

}  // namespace

Rate::Rate(const std::vector<Step>& steps, std::optional<double> fallback) {
    const auto fill_to = [&](Time end) {
        const Time start = steps_.empty() ? -never : steps_.back().interval.end;
        if (start == end) return;
        steps_.push_back({{start, end},
                          fallback.value_or(std::numeric_limits<double>::quiet_NaN()),
                          fallback ? Basis::fallback : Basis::gap});
    };
    for (const Step& step : steps) {
        fill_to(step.interval.start);
        steps_.push_back(step);
    }
    fill_to(never);
}

std::span<const Rate::Step> Rate::during(const Interval& interval) const {
    const auto first =
        std::partition_point(steps_.begin(), steps_.end() - 1,
                             [&](const Step& step) { return step.interval.end <= interval.start; });
    return {first, std::partition_point(first + 1, steps_.end(), [&](const Step& step) {
                return step.interval.start < interval.end;
            })};
}

double Rate::integral(const Interval& interval) const {
    if (interval.length() <= 0) return 0;
    double sum = 0;
    for (const Step& step : during(interval)) {
        sum += step.value * step.interval.within(interval).length();
    }
    return sum;
}

std::optional<Interval> Rate::first_gap(const Interval& interval) const {
    const std::span<const Step> steps = during(interval);
    const auto gap = std::ranges::find(steps, Basis::gap, &Step::basis);
    if (gap == steps.end()) return std::nullopt;
    return gap->interval.within(interval);
}

std::vector<Time> Rate::turning_starts(const Interval& window, Seconds length) const {
    std::vector<Time> starts{window.start, window.end};
    for (const Step& step : during({window.start, window.end + length})) {
        for (const Time start : {step.interval.start, step.interval.start - length}) {
            if (start > window.start && start < window.end) starts.push_back(start);
        }
    }
    std::ranges::sort(starts);
    starts.erase(std::ranges::unique(starts).begin(), starts.end());
    return starts;
}

std::optional<Time> Rate::best_start(const Interval& window, Seconds length) const {
    std::optional<Time> best;
    double least = never;
    for (const Time start : turning_starts(window, length)) {
        if (const double sum = integral({start, start + length}); sum < least * (1 - rounding)) {
            best = start;
            least = sum;
        }
    }
    return best;
}

}  // namespace berth
