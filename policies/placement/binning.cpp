#include "policies/placement/binning.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>

#include "policies/core/statistics.hpp"

namespace berth {
namespace {

constexpr std::size_t most_ordinary_bins = 10;
constexpr double infinite = std::numeric_limits<double>::infinity();

/// Where each cluster starts among the sorted values, and then their count.
using Cuts = std::vector<std::size_t>;

class SortedValues {
public:
    explicit SortedValues(std::span<const double> sorted) : values_(sorted) {
        for (const double value : sorted) {
            sums_.push_back(sums_.back() + value);
            squares_.push_back(squares_.back() + value * value);
        }
    }

    [[nodiscard]] std::size_t distinct() const {
        std::size_t count = 1;
        for (std::size_t i = 1; i < values_.size(); ++i) {
            count += values_[i] > values_[i - 1] ? 1U : 0U;
        }
        return count;
    }

    [[nodiscard]] double mean(std::size_t first, std::size_t last) const {
        return (sums_[last] - sums_[first]) / static_cast<double>(last - first);
    }

    /// By dynamic programming over (clusters so far, values so far).
    [[nodiscard]] Cuts k_means(std::size_t clusters) const {
        const std::size_t count = values_.size();
        std::vector<double> error(count + 1, infinite);
        error[0] = 0;
        std::vector<Cuts> last_cuts;
        while (last_cuts.size() < clusters) {
            error = with_one_more_cluster(error, last_cuts.emplace_back(count + 1));
        }
        Cuts cuts(clusters + 1, count);
        for (std::size_t cluster = clusters; cluster-- > 0;) {
            cuts[cluster] = last_cuts[cluster][cuts[cluster + 1]];
        }
        return cuts;
    }

    /// The mean of (b - a) / max(a, b), where a is a value's mean distance to the rest of its
    /// cluster and b that to the nearest other. A value alone in its cluster counts 0.
    [[nodiscard]] double silhouette(const Cuts& cuts) const {
        double sum = 0;
        for (std::size_t cluster = 0; cluster + 1 < cuts.size(); ++cluster) {
            const std::size_t first = cuts[cluster];
            const std::size_t last = cuts[cluster + 1];
            for (std::size_t i = first; i < last && last - first > 1; ++i) {
                const double value = values_[i];
                const double below =
                    value * static_cast<double>(i - first) - (sums_[i] - sums_[first]);
                const double above =
                    (sums_[last] - sums_[i]) - value * static_cast<double>(last - i);
                const double own = (below + above) / static_cast<double>(last - first - 1);
                const double other = std::min(
                    cluster > 0 ? value - mean(cuts[cluster - 1], first) : infinite,
                    cluster + 2 < cuts.size() ? mean(last, cuts[cluster + 2]) - value : infinite);
                if (std::max(own, other) > 0) sum += (other - own) / std::max(own, other);
            }
        }
        return sum / static_cast<double>(values_.size());
    }

private:
    /// The best last cut never moves left as values are added, so each halving bounds the rest.
    [[nodiscard]] std::vector<double> with_one_more_cluster(const std::vector<double>& before,
                                                            Cuts& last_cut) const {
        struct Span {
            std::size_t first_end, last_end, first_cut, last_cut;
        };
        std::vector<double> error(before.size(), infinite);
        for (std::vector<Span> spans{{1, values_.size(), 0, values_.size()}}; !spans.empty();) {
            const Span span = spans.back();
            spans.pop_back();
            const std::size_t end = (span.first_end + span.last_end) / 2;
            last_cut[end] = span.first_cut;
            for (std::size_t cut = span.first_cut; cut <= std::min(span.last_cut, end - 1); ++cut) {
                const double total = before[cut] + squares_[end] - squares_[cut] -
                                     mean(cut, end) * (sums_[end] - sums_[cut]);
                if (total >= error[end]) continue;
                error[end] = total;
                last_cut[end] = cut;
            }
            if (span.first_end < end) {
                spans.push_back({span.first_end, end - 1, span.first_cut, last_cut[end]});
            }
            if (end < span.last_end) {
                spans.push_back({end + 1, span.last_end, last_cut[end], span.last_cut});
            }
        }
        return error;
    }

    std::span<const double> values_;
    std::vector<double> sums_{0};
    std::vector<double> squares_{0};
};

std::size_t best_count(const SortedValues& values) {
    std::size_t best = 2;
    double best_silhouette = -infinite;
    for (std::size_t count = 2; count <= std::min(most_ordinary_bins, values.distinct()); ++count) {
        const double silhouette = values.silhouette(values.k_means(count));
        if (silhouette <= best_silhouette) continue;
        best_silhouette = silhouette;
        best = count;
    }
    return best;
}

}  // namespace

std::vector<double> bin_scores(const std::vector<double>& scores, BinCount count) {
    std::vector<double> sorted = scores;
    std::ranges::sort(sorted);
    const SortedValues all(sorted);
    const std::span ordinary(
        sorted.begin(),
        std::ranges::upper_bound(sorted, mean(sorted) + 3 * standard_deviation(sorted)));
    const std::size_t bins = (count == BinCount::two ? 2 : best_count(SortedValues(ordinary))) +
                             sorted.size() - ordinary.size();
    if (bins >= all.distinct()) return scores;

    const Cuts cuts = all.k_means(bins);
    std::vector<double> centres;
    for (const double score : scores) {
        const auto position =
            static_cast<std::size_t>(std::ranges::lower_bound(sorted, score) - sorted.begin());
        const auto next_cut = std::ranges::upper_bound(cuts, position);
        centres.push_back(all.mean(*(next_cut - 1), *next_cut));
    }
    return centres;
}

}  // namespace berth
