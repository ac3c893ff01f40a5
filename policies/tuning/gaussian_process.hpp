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

    /// Takes these in place of any it had, with `steps` of fitting from where the last fit ended.
    /// The values should be near 0 and spread by about 1. Requires at least one.
    void learn(std::span<const Point> points, std::span<const double> values, int steps);

    /// Takes its own mean as seen there, which leaves the means alone and narrows the deviations.
    void pretend(std::span<const Point> points);

    /// The deviations leave out the noise.
    [[nodiscard]] std::vector<Belief> predict(std::span<const Point> points) const;

    /// The same at a fraction of the cost.
    [[nodiscard]] std::vector<double> means(std::span<const Point> points) const;

    [[nodiscard]] double noise_variance() const;

private:
    struct Model;
    std::unique_ptr<Model> model_;
};

}  // namespace berth
