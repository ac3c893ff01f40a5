#include "policies/llm/time_fit.hpp"

#include <cmath>
#include <numeric>

namespace berth {
namespace {

constexpr double fit_memory = 0.997;

/// What the guess is worth, in observations.
constexpr double guess_weight = 0.003;

/// Shorter times are lost in the jitter of a network and an event loop.
constexpr Seconds shortest_time = 1e-4;

Seconds total_time(const Terms& counts, const Terms& each) {
    return std::inner_product(counts.values.begin(), counts.values.end(), each.values.begin(), 0.0);
}

Seconds time_alone(const Terms& counts, const Terms& each) {
    return counts[Term::call] * each[Term::call] + counts[Term::step] * each[Term::step] +
           counts[Term::own_token] * each[Term::own_token];
}

/// Gaussian elimination, which needs no pivoting as the matrix is positive definite.
template <std::size_t n>
std::array<double, n> solution_of(std::array<std::array<double, n>, n> matrix,
                                  std::array<double, n> right) {
    for (std::size_t pivot = 0; pivot < n; ++pivot) {
        for (std::size_t row = pivot + 1; row < n; ++row) {
            const double factor = matrix[row][pivot] / matrix[pivot][pivot];
            for (std::size_t i = pivot; i < n; ++i) matrix[row][i] -= factor * matrix[pivot][i];
            right[row] -= factor * right[pivot];
        }
    }
    for (std::size_t row = n; row-- > 0;) {
        for (std::size_t i = row + 1; i < n; ++i) right[row] -= matrix[row][i] * right[i];
        right[row] /= matrix[row][row];
    }
    return right;
}

}  // namespace

Seconds TimeFit::predict(const Terms& counts) const {
    return std::max(total_time(counts, each_), shortest_time);
}

void TimeFit::add(const Terms& counts, Seconds taken, Seconds blur) {
    taken = std::max(taken, shortest_time);
    // Errors relative to the time taken alone would favour the quick observations.
    const Seconds size = blur + (observations_ == 0 ? taken : (taken + predict(counts)) / 2);
    Vector row{};
    for (std::size_t i = 0; i < Terms::count; ++i) {
        row[i] = counts.values[i] * guess_.values[i] / size;
    }
    for (std::size_t i = 0; i < Terms::count; ++i) {
        for (std::size_t j = 0; j < Terms::count; ++j) {
            products_[i][j] = fit_memory * products_[i][j] + row[i] * row[j];
        }
        moments_[i] = fit_memory * moments_[i] + row[i] * taken / size;
    }
    // An engine may be slowed by other requests or not at all, so they say nothing of its scale.
    const double own_share =
        std::max(0.02, time_alone(counts, each_) / std::max(total_time(counts, each_), 1e-12));
    observations_ = fit_memory * observations_ + 1;
    log_scales_ =
        fit_memory * log_scales_ + std::log(taken * own_share / time_alone(counts, guess_));
    solve();
}

void TimeFit::solve() {
    const double scale = std::exp(log_scales_ / observations_);
    auto matrix = products_;
    Vector right = moments_;
    for (std::size_t i = 0; i < Terms::count; ++i) {
        matrix[i][i] += guess_weight / (scale * scale);
        right[i] += guess_weight / scale;
    }
    // The most negative time is fixed at 0, until none is left.
    Vector times = solution_of(matrix, right);
    while (std::ranges::min(times) < 0) {
        const auto worst =
            static_cast<std::size_t>(std::ranges::min_element(times) - times.begin());
        for (std::size_t i = 0; i < Terms::count; ++i) matrix[i][worst] = matrix[worst][i] = 0;
        matrix[worst][worst] = 1;
        right[worst] = 0;
        times = solution_of(matrix, right);
    }
    for (std::size_t i = 0; i < Terms::count; ++i) each_.values[i] = times[i] * guess_.values[i];
}

}  // namespace berth
