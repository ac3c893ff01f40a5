#include "policies/tuning/gaussian_process.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <numbers>

namespace berth {
namespace {

using Eigen::ArrayXd;
using Eigen::ArrayXXd;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Place = Eigen::Index;

/// The places of the hyperparameters' logarithms. A length for each parameter follows.
enum Hyper : std::uint8_t { smooth, trend, rough, rough_length, noise, first_length };

/// Of the constant by which all values may be off together.
constexpr double level_variance = 0.3;

// The middles of the priors. Lengths are shares of the cube's diagonal.
constexpr double usual_smooth = 1.35;
constexpr double usual_trend = 0.75;
constexpr double usual_rough = 0.75;
constexpr double usual_noise = 0.018;
constexpr double usual_length = 0.3;
constexpr double usual_rough_length = 0.2;

/// Points as rows. A choice takes a column for each value, so that any two are 1 apart.
class Embedding {
public:
    explicit Embedding(Space space) : space_(std::move(space)) {
        for (std::size_t i = 0; i < space_.size(); ++i) {
            const std::size_t width = std::max<std::size_t>(1, space_.parameters[i].choices.size());
            owners_.insert(owners_.end(), width, static_cast<Place>(i));
        }
    }

    [[nodiscard]] Place owner_of(Place column) const {
        return owners_[static_cast<std::size_t>(column)];
    }

    [[nodiscard]] MatrixXd of(std::span<const Point> points) const {
        MatrixXd rows = MatrixXd::Zero(std::ssize(points), std::ssize(owners_));
        for (Place row = 0; const Point& point : points) {
            Place column = 0;
            for (std::size_t i = 0; i < point.size(); ++i) {
                const Parameter& parameter = space_.parameters[i];
                if (parameter.choices.empty()) {
                    rows(row, column++) = point[i] - 0.5;
                    continue;
                }
                rows(row, column + std::lround(parameter.value_at(point[i]))) =
                    1 / std::numbers::sqrt2;
                column += std::ssize(parameter.choices);
            }
            ++row;
        }
        return rows;
    }

private:
    Space space_;
    std::vector<Place> owners_;
};

ArrayXXd squared_distances(const MatrixXd& from, const MatrixXd& to) {
    MatrixXd squares = -2 * from * to.transpose();
    squares.colwise() += from.rowwise().squaredNorm();
    squares.rowwise() += to.rowwise().squaredNorm().transpose();
    return squares.array().max(0.0);
}

/// Over the cube, their squares add up to about 1.
MatrixXd trend_features(const MatrixXd& rows) {
    MatrixXd features(rows.rows(), 2 * rows.cols());
    features << rows, 2 * (rows.array().square() - 1.0 / 12).matrix();
    return features * std::sqrt(10 / static_cast<double>(rows.cols()));
}

/// Between two sets of points, with what its derivatives need.
struct Covariance {
    ArrayXXd q;  ///< sqrt(5) x the distance in lengths.
    ArrayXXd decay;
    ArrayXXd rough_distance;
    ArrayXXd of_rough;
    ArrayXXd of_trend;

    [[nodiscard]] auto of_smooth() const { return (1 + q + q.square() / 3) * decay; }
    [[nodiscard]] MatrixXd total() const {
        return of_smooth() + of_rough + of_trend + level_variance;
    }
};

}  // namespace

struct GaussianProcess::Model {
    Embedding embedding;
    ArrayXd prior;  ///< Each logarithm is normal, with a deviation of 1.
    ArrayXd logs = prior;
    MatrixXd rows;
    VectorXd values;
    Eigen::LLT<MatrixXd> factor{MatrixXd()};  ///< A default one is not fit to be copied.
    VectorXd weights;

    [[nodiscard]] double size_of(Hyper part) const { return std::exp(logs[part]); }

    [[nodiscard]] MatrixXd in_lengths(MatrixXd points) const {
        for (Place i = 0; i < points.cols(); ++i) {
            points.col(i) *= std::exp(-logs[first_length + embedding.owner_of(i)]);
        }
        return points;
    }

    [[nodiscard]] Covariance covariance_with(const MatrixXd& others) const {
        Covariance parts;
        parts.q = (5 * squared_distances(in_lengths(rows), in_lengths(others))).sqrt();
        parts.decay = size_of(smooth) * (-parts.q).exp();
        parts.rough_distance = squared_distances(rows, others).sqrt() / size_of(rough_length);
        parts.of_rough = size_of(rough) * (-parts.rough_distance).exp();
        parts.of_trend = size_of(trend) * trend_features(rows) * trend_features(others).transpose();
        return parts;
    }

    /// The noise stays within reach of its prior, which keeps the matrix positive definite.
    void solve(const Covariance& parts) {
        MatrixXd matrix = parts.total();
        matrix.diagonal().array() += size_of(noise);
        factor.compute(matrix);
        weights = factor.solve(values);
    }

    /// Of the log posterior: tr((a a' - inverse of K) dK) / 2 for each logarithm, and its prior's.
    [[nodiscard]] ArrayXd gradient() {
        const Covariance parts = covariance_with(rows);
        solve(parts);
        const Place count = rows.rows();
        const ArrayXXd pull =
            (weights * weights.transpose() - factor.solve(MatrixXd::Identity(count, count))) / 2;
        ArrayXd slopes = prior - logs;

        slopes[smooth] += (pull * parts.of_smooth()).sum();
        slopes[trend] += (pull * parts.of_trend).sum();
        slopes[rough] += (pull * parts.of_rough).sum();
        slopes[rough_length] += (pull * parts.of_rough * parts.rough_distance).sum();
        slopes[noise] += pull.matrix().trace() * size_of(noise);

        // The sum over pairs of w (x - x')^2 is 2 (x^2 . row sums of w - x' w x).
        const MatrixXd pairs = pull * (5.0 / 3) * (1 + parts.q) * parts.decay;
        const MatrixXd scaled = in_lengths(rows);
        const VectorXd sums = pairs.rowwise().sum();
        for (Place i = 0; i < scaled.cols(); ++i) {
            const VectorXd x = scaled.col(i);
            slopes[first_length + embedding.owner_of(i)] +=
                2 * (x.cwiseAbs2().dot(sums) - x.dot(pairs * x));
        }
        return slopes;
    }

    /// Rprop, which goes by signs alone and so needs no line search.
    void fit(int steps) {
        constexpr double reach = 7;
        ArrayXd strides = ArrayXd::Constant(logs.size(), 0.2);
        ArrayXd last = ArrayXd::Zero(logs.size());
        for (int step = 0; step < steps; ++step) {
            const ArrayXd signs = gradient().sign();
            strides *= (signs * last < 0).select(ArrayXd::Constant(logs.size(), 0.5), 1.2);
            logs = (logs + strides * signs).max(prior - reach).min(prior + reach);
            last = signs;
        }
    }
};

GaussianProcess::GaussianProcess(const Space& space) {
    const double diagonal = std::sqrt(static_cast<double>(space.size()));
    ArrayXd usual =
        ArrayXd::Constant(first_length + std::ssize(space.parameters), usual_length * diagonal);
    usual.head<first_length>() << usual_smooth, usual_trend, usual_rough,
        usual_rough_length * diagonal, usual_noise;
    model_ = std::make_unique<Model>(Model{Embedding(space), usual.log()});
}

GaussianProcess::GaussianProcess(GaussianProcess&&) noexcept = default;
GaussianProcess& GaussianProcess::operator=(GaussianProcess&&) noexcept = default;
GaussianProcess::~GaussianProcess() = default;

void GaussianProcess::learn(std::span<const Point> points, std::span<const double> values,
                            int steps) {
    model_->rows = model_->embedding.of(points);
    model_->values = Eigen::Map<const VectorXd>(values.data(), std::ssize(values));
    model_->fit(steps);
    model_->solve(model_->covariance_with(model_->rows));
}

void GaussianProcess::pretend(std::span<const Point> points) {
    if (points.empty()) return;
    Model& model = *model_;
    const MatrixXd added = model.embedding.of(points);
    const VectorXd expected = model.covariance_with(added).total().transpose() * model.weights;
    model.rows.conservativeResize(model.rows.rows() + added.rows(), Eigen::NoChange);
    model.values.conservativeResize(model.rows.rows());
    model.rows.bottomRows(added.rows()) = added;
    model.values.tail(added.rows()) = expected;
    model.solve(model.covariance_with(model.rows));
}

std::vector<Posterior> GaussianProcess::predict(std::span<const Point> points) const {
    const MatrixXd asked = model_->embedding.of(points);
    MatrixXd between = model_->covariance_with(asked).total();
    const VectorXd centres = between.transpose() * model_->weights;
    model_->factor.matrixL().solveInPlace(between);
    const VectorXd trends = trend_features(asked).rowwise().squaredNorm();
    const double steady = model_->size_of(smooth) + model_->size_of(rough) + level_variance;
    std::vector<Posterior> estimates;
    for (Place i = 0; i < asked.rows(); ++i) {
        const double variance =
            steady + model_->size_of(trend) * trends[i] - between.col(i).squaredNorm();
        estimates.push_back({centres[i], std::sqrt(std::max(variance, 1e-12))});
    }
    return estimates;
}

std::vector<double> GaussianProcess::means(std::span<const Point> points) const {
    const VectorXd centres =
        model_->covariance_with(model_->embedding.of(points)).total().transpose() * model_->weights;
    return {centres.begin(), centres.end()};
}

double GaussianProcess::noise_variance() const {
    return model_->size_of(noise);
}

}  // namespace berth
