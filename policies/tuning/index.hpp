// The Pandora's Box Gittins index (Xie et al., NeurIPS 2024, arXiv 2406.20062): the sure loss that
// is just as good as paying for a trial and keeping the better of the two. Lower is better.
//
//     E[max(index - loss, 0)] = deviation x h((index - mean) / deviation) = cost
//     h(z) = phi(z) + z Phi(z)
#pragma once

#include <span>
#include <vector>

namespace berth {

/// A normal distribution.
struct Posterior {
    double mean = 0;
    double deviation = 0;
};

struct LogH {
    double value = 0;
    double slope = 0;
};

/// log h(z) and its slope, exact far into the left tail, where h itself underflows.
[[nodiscard]] LogH log_h(double z);

/// An index and its derivatives. The index rises one for one with the mean.
struct Index {
    double value = 0;
    double per_deviation = 0;
    double per_log_cost = 0;
};

/// `cost` is above 0, and in units of loss.
[[nodiscard]] Index gittins_index(Posterior loss, double cost);

[[nodiscard]] double log_expected_improvement(Posterior loss, double best);

/// Requires a share between 0 and 1.
[[nodiscard]] double normal_quantile(double share);

/// One payment for a trial, which moves the mean of the posterior of its final loss by a normal
/// step.
struct Stage {
    double deviation = 0;
    double cost = 0;
};

/// The index of a trial that may be dropped after any stage. For each stage, this is the index
/// before it less the posterior's mean at that moment.
[[nodiscard]] std::vector<double> staged_indices(std::span<const Stage> stages);

}  // namespace berth
