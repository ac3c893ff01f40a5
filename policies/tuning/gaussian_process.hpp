// Regression with uncertainty. The covariance is the sum of four parts, whose sizes are fitted:
//
//   smooth  Matern 5/2, with a length for each parameter
//   trend   a slope and a curvature along each parameter, which a few points are enough to learn
//   rough   exponential, with one short length: plateaus and steps
//   noise
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "policies/tuning/index.hpp"
#include "policies/tuning/space.hpp"

namespace berth {

class GaussianProcess {
public:
    explicit GaussianProcess(const Space& space);
    GaussianProcess(GaussianProcess&& other) noexcept;
    GaussianProcess& operator=(GaussianProcess&& other) noexcept;
    ~GaussianProcess();

    /// Replaces the data, and fits for `steps` from where the last fit ended. The values should be
    /// near 0 and spread by about 1. Requires at least one point.
    void learn(std::span<const Point> points, std::span<const double> values, int steps);

    /// Adds the points as if the model's own mean had been seen at each, which leaves the means
    /// alone and narrows the deviations.
    void pretend(std::span<const Point> points);

    /// The deviations leave out the noise.
    [[nodiscard]] std::vector<Posterior> predict(std::span<const Point> points) const;

    /// The means of `predict`, at a fraction of its cost.
    [[nodiscard]] std::vector<double> means(std::span<const Point> points) const;

    [[nodiscard]] double noise_variance() const;

private:
    struct Model;
    std::unique_ptr<Model> model_;
};

}  // namespace berth
