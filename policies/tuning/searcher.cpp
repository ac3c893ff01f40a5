#include "policies/tuning/searcher.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "policies/core/statistics.hpp"

namespace berth {
namespace {

/// A fit takes the cube of this.
constexpr std::size_t most_points_modelled = 200;
constexpr int steps_of_a_fit = 5;

constexpr std::size_t fresh_candidates = 60;
constexpr std::size_t nearby_candidates = 200;
constexpr std::ptrdiff_t leaders_searched_around = 4;
constexpr double longest_nudge = 0.3;
constexpr double coordinates_nudged = 4;
constexpr int polishing_rounds = 4;

/// Results that are drawn at random, before there is a model.
constexpr std::size_t first_results = 3;

// In the search, a typical trial is worth this many deviations of the loss while
// that many are left to run, and more as they dwindle. So little makes the search a bold one.
constexpr double usual_rate = 5e-7;
constexpr double usual_trials_left = 25;
constexpr double lowest_rate = 1e-8;

// At such a rate a cost counts only through its logarithm, so it is magnified. That stops at a
// bound, or else a large model would never be tried.
constexpr double cost_power = 5;
constexpr double most_magnified = 3;

// For the same reason, a sure failure also adds this many deviations to the index.
constexpr double penalty_for_failing = 0.5;

/// Failure has sharp edges, which a smooth model blurs.
constexpr double sharpening = 4;

// The best share of the losses is never taken for a divergence. A search that crowds about a loss
// of 0 leaves a leap too. It soon fills that in, but importances are judged only once.
constexpr double sound_in_a_search = 0.25;
constexpr double sound_for_importances = 0.75;

/// Tames the bad tail, or else one poor run would set the scale. It is a gentle logarithm down to
/// the best loss, and is taken to go straight on from there.
class Warp {
public:
    /// Requires at least one loss, and that they are finite and in order.
    explicit Warp(const std::vector<double>& losses) : least_(losses.front()) {
        constexpr double gentleness = 3;
        constexpr double most_scales = 10;
        const auto middle = losses.begin() + (std::ssize(losses) - 1) / 2;
        const auto worse = std::ranges::upper_bound(losses, least_);
        if (worse != losses.end()) scale_ = gentleness * (*std::max(middle, worse) - least_);
        worst_ = most_scales * scale_;
    }

    [[nodiscard]] double operator()(double loss) const {
        return std::log1p(std::min(loss - least_, worst_) / scale_);
    }
    [[nodiscard]] double slope_at_best() const { return 1 / scale_; }

private:
    double least_ = 0;
    double scale_ = 1;
    double worst_ = 0;
};

/// The worst loss that is not a divergence, which shows as a leap. Requires that they are in order.
double worst_sound_loss(const std::vector<double>& losses, double sound_share) {
    constexpr double leap = 20;
    constexpr double least_reach = 0.05;  // of the best loss itself
    const auto sound = static_cast<std::size_t>(sound_share * static_cast<double>(losses.size()));
    for (std::size_t i = std::max<std::size_t>(2, sound); i < losses.size(); ++i) {
        const double reach = losses[i - 1] - losses.front();
        if (reach > 0 && losses[i] - losses.front() >
                             leap * std::max(reach, least_reach * std::abs(losses.front()))) {
            return losses[i - 1];
        }
    }
    return std::numeric_limits<double>::max();
}

/// The best half of what fits, and an even spread of the rest.
void thin_out(std::vector<const Evidence*>& sorted) {
    if (sorted.size() <= most_points_modelled) return;
    constexpr std::size_t half = most_points_modelled / 2;
    for (std::size_t i = 0; i < half; ++i) {
        sorted[half + i] = sorted[half + i * (sorted.size() - half) / half];
    }
    sorted.resize(most_points_modelled);
}

/// Which configurations have been tried, to the digits that a job is given.
class Tried {
public:
    explicit Tried(const Question& question) {
        for (const Evidence& known : question.evidence) {
            if (!known.may_be_tried) keys_.push_back(key_of(known.point));
        }
        for (const auto& running : question.running) keys_.push_back(key_of(running.point));
        std::ranges::sort(keys_);
    }

    [[nodiscard]] bool has(const Point& point) const {
        return std::ranges::binary_search(keys_, key_of(point));
    }

private:
    static std::uint64_t key_of(const Point& point) {
        std::uint64_t key = 0;
        for (const double coordinate : point) {
            key =
                (key ^ (key >> 29U) ^ static_cast<std::uint64_t>(std::llround(coordinate * 1e5))) *
                    0x9E3779B97F4A7C15 +
                1;
        }
        return key;
    }

    std::vector<std::uint64_t> keys_;
};

std::optional<Point> draw_untried(const Space& space, const Tried& tried, Random& random) {
    constexpr int most_draws = 20'000;
    for (int draws = 0; draws < most_draws; ++draws) {
        if (Point point = space.draw(random); !tried.has(point)) return point;
    }
    return std::nullopt;
}

}  // namespace

/// In the units of the loss's model.
struct Searcher::Lesson {
    std::vector<Point> leaders;  ///< None if there is no model.
    std::vector<Point> failed;
    double best = unlimited;
    double per_loss = 1;
    std::size_t results = 0;
};

/// Gives candidates a merit, of which the lowest wins.
class Searcher::Appraiser {
public:
    struct Appraisal {
        Point point;
        Posterior loss;
        double cost = 1;
        Index index;
        double merit = 0;
    };

    Appraiser(const Searcher& searcher, const Lesson& lesson, const Question& question)
        : searcher_(searcher), best_(lesson.best), budget_(question.budget_left) {
        const double trials_left =
            std::isfinite(budget_) ? std::max(budget_ / typical_cost_, 1.0) : usual_trials_left;
        const double rate =
            std::max(usual_rate * std::pow(usual_trials_left / trials_left, 2), lowest_rate);
        rate_ = rate / typical_cost_;
        for (const auto& [point, spent] : question.running) {
            budget_ -= std::max(0.0, costs_of(std::span(&point, 1)).front() - spent);
        }
    }

    [[nodiscard]] std::vector<Appraisal> operator()(std::vector<Point> points) const {
        const std::vector<Posterior> losses = searcher_.loss_.process.predict(points);
        const std::vector<double> costs = costs_of(points);
        const std::vector<double> chances = chances_of(points);
        std::vector<Appraisal> all;
        for (std::size_t i = 0; i < points.size(); ++i) {
            const Posterior loss = losses[i];
            const double dearness =
                std::clamp(costs[i] / typical_cost_, 1 / most_magnified, most_magnified);
            const Index index =
                gittins_index(loss, rate_ * std::pow(dearness, cost_power) * costs[i] / chances[i]);
            const double merit = searcher_.method_ == SearchMethod::gittins
                                     ? index.value + penalty_for_failing * (1 - chances[i])
                                     : std::log(costs[i] / chances[i]) -
                                           log_expected_improvement(loss, std::min(best_, 0.0));
            all.push_back({std::move(points[i]), loss, costs[i], index, merit});
        }
        return all;
    }

    [[nodiscard]] bool can_afford(const Appraisal& one) const {
        constexpr double leeway = 1.001;  // so that equal costs can use up a budget exactly
        return one.cost <= leeway * budget_ || !searcher_.log_cost_.has_data;
    }

    /// Points along the way down from `start`. The models' slopes are taken by differences, and
    /// the index's own are exact, so that no difference is taken through its solver.
    [[nodiscard]] std::vector<Point> downhill_from(const Appraisal& start) const {
        constexpr double step = 1e-4;
        const Space& space = searcher_.space_;
        std::vector<Point> probes(space.size(), start.point);
        for (std::size_t i = 0; i < space.size(); ++i) probes[i][i] += step;
        Point slopes;
        for (const Appraisal& probe : (*this)(std::move(probes))) {
            const double of_index =
                probe.loss.mean - start.loss.mean +
                start.index.per_deviation * (probe.loss.deviation - start.loss.deviation) +
                start.index.per_log_cost * std::log(probe.cost / start.cost);
            const double of_the_rest =
                probe.merit - probe.index.value - (start.merit - start.index.value);
            slopes.push_back(of_index + of_the_rest);
        }
        const double length =
            std::sqrt(std::inner_product(slopes.begin(), slopes.end(), slopes.begin(), 0.0));
        std::vector<Point> points;
        for (const double stride : {0.005, 0.015, 0.04, 0.1, 0.25}) {
            if (!std::isnormal(length)) break;
            Point point = start.point;
            for (std::size_t i = 0; i < point.size(); ++i) point[i] -= stride * slopes[i] / length;
            points.push_back(space.snapped(std::move(point)));
        }
        return points;
    }

private:
    /// Of not failing.
    [[nodiscard]] std::vector<double> chances_of(std::span<const Point> points) const {
        const Surrogate& model = searcher_.failure_;
        if (!model.has_data) return std::vector<double>(points.size(), 1);
        std::vector<double> chances;
        for (const auto& [mean, deviation] : model.process.predict(points)) {
            const double z = sharpening * ((0.5 - model.centre) / model.spread - mean) / deviation;
            chances.push_back(std::max(std::erfc(-z / std::numbers::sqrt2) / 2, 1e-9));
        }
        return chances;
    }

    /// E[cost] = exp(mean + variance / 2) of its logarithm.
    [[nodiscard]] std::vector<double> costs_of(std::span<const Point> points) const {
        const Surrogate& model = searcher_.log_cost_;
        if (!model.has_data) return std::vector<double>(points.size(), 1);
        std::vector<double> costs;
        for (const auto& [mean, deviation] : model.process.predict(points)) {
            const double variance = (deviation * deviation + model.process.noise_variance()) *
                                    model.spread * model.spread;
            costs.push_back(std::exp(model.centre + model.spread * mean + variance / 2));
        }
        return costs;
    }

    const Searcher& searcher_;
    double best_;
    double budget_;
    double typical_cost_ = std::exp(searcher_.log_cost_.centre);
    double rate_ = 0;
};

Searcher::Searcher(Space space, SearchMethod method, std::uint64_t seed)
    : space_(std::move(space)),
      method_(method),
      random_(seed),
      loss_{GaussianProcess(space_), 0.02},
      log_cost_{GaussianProcess(space_), 1e-3},
      failure_{GaussianProcess(space_), 1e-3} {}

void Searcher::Surrogate::learn(const std::vector<Point>& points, std::vector<double> values,
                                std::size_t seen) {
    has_data = !values.empty();
    if (!has_data) return;
    centre = mean(values);
    spread = std::max(standard_deviation(values), least_spread);
    for (double& value : values) value = (value - centre) / spread;
    const bool is_due = 10 * seen >= 11 * fitted_at;
    if (is_due) fitted_at = seen;
    process.learn(points, values, is_due ? steps_of_a_fit : 0);
}

Searcher::Lesson Searcher::learn(const std::vector<Evidence>& evidence, double sound_share) {
    std::vector<const Evidence*> known;
    std::vector<const Evidence*> priced;
    std::vector<double> losses;
    for (const Evidence& one : evidence) {
        if (one.cost > 0) priced.push_back(&one);
        if (!one.loss) continue;
        known.push_back(&one);
        losses.push_back(*one.loss);
    }
    const std::size_t prices = priced.size();
    thin_out(priced);
    std::vector<Point> points;
    std::vector<double> values;
    for (const Evidence* one : priced) {
        points.push_back(one->point);
        values.push_back(std::log(one->cost.value_or(1)));
    }
    log_cost_.learn(std::exchange(points, {}), std::exchange(values, {}), prices);

    Lesson lesson{.results = known.size()};
    if (known.size() < first_results || !std::isfinite(std::ranges::min(losses))) return lesson;
    std::ranges::sort(losses);
    const double worst = worst_sound_loss(losses, sound_share);
    std::erase_if(losses, [&](double loss) { return loss > worst; });
    const Warp warp(losses);
    std::ranges::stable_sort(known, {}, &Evidence::loss);
    const auto best = std::ranges::find(known, true, &Evidence::is_final);
    const double best_loss = best == known.end() ? unlimited : (*best)->loss.value_or(unlimited);
    thin_out(known);
    std::vector<double> failures;
    for (const Evidence* one : known) {
        points.push_back(one->point);
        if (failures.emplace_back(one->loss > worst ? 1 : 0) == 0) {
            values.push_back(warp(one->loss.value_or(0)));
        }
    }
    const auto first_failed = points.begin() + std::ssize(values);
    failure_.learn(points, first_failed == points.end() ? std::vector<double>() : failures,
                   lesson.results);
    loss_.learn({points.begin(), first_failed}, std::move(values), lesson.results);
    lesson.failed.assign(first_failed, points.end());
    lesson.leaders.assign(points.begin(), points.begin() + std::min(first_failed - points.begin(),
                                                                    leaders_searched_around));
    lesson.best = (warp(std::min(best_loss, worst)) - loss_.centre) / loss_.spread;
    lesson.per_loss = warp.slope_at_best() / loss_.spread;
    return lesson;
}

/// In many dimensions only a few coordinates move, as a step in all of them is seldom an advance.
Point Searcher::nudged(Point point, double stride) {
    const std::size_t surely = random_.below(point.size());
    for (std::size_t i = 0; i < point.size(); ++i) {
        if (i != surely &&
            random_.fraction() * static_cast<double>(point.size()) > coordinates_nudged) {
            continue;
        }
        const Parameter& parameter = space_.parameters[i];
        if (!parameter.choices.empty()) {
            if (i == surely) point[i] = random_.fraction();
        } else {
            const double one_value =
                parameter.is_whole ? 0.5 / (parameter.high - parameter.low + 1) : 0;
            point[i] += random_.normal() * std::max(stride, one_value);
        }
    }
    return space_.snapped(std::move(point));
}

std::vector<Point> Searcher::candidates_around(const std::vector<Point>& leaders) {
    std::vector<Point> points;
    points.reserve(fresh_candidates + nearby_candidates);
    for (std::size_t i = 0; i < fresh_candidates; ++i) points.push_back(space_.draw(random_));
    for (std::size_t i = 0; i < nearby_candidates; ++i) {
        points.push_back(nudged(leaders[i % leaders.size()], longest_nudge * random_.fraction()));
    }
    return points;
}

Suggestion Searcher::suggest(const Question& question) {
    using Verdict = Suggestion::Verdict;
    const Tried tried(question);
    const std::optional<Point> any = draw_untried(space_, tried, random_);
    if (!any) return {Verdict::exhausted};
    const Lesson lesson =
        method_ == SearchMethod::random ? Lesson{} : learn(question.evidence, sound_in_a_search);
    if (lesson.leaders.empty()) return {Verdict::worthwhile, *any};

    // Nothing more is to be learnt where trials have failed, or are running.
    std::vector<Point> running = lesson.failed;
    for (const auto& one : question.running) running.push_back(one.point);
    if (running.size() > most_points_modelled) {
        running.erase(running.begin(), running.end() - most_points_modelled);
    }
    loss_.process.pretend(running);

    const Appraiser appraise(*this, lesson, question);
    std::optional<Appraiser::Appraisal> winner;
    double lowest_index = unlimited;
    const auto consider = [&](std::vector<Point> points) {
        std::erase_if(points, [&](const Point& point) { return tried.has(point); });
        if (points.empty()) return;
        for (Appraiser::Appraisal& one : appraise(std::move(points))) {
            if (!appraise.can_afford(one)) continue;
            if (question.loss_per_cost) {
                // The user's price says when to stop. As a guide it would make the search timid.
                const double price = *question.loss_per_cost * lesson.per_loss * one.cost;
                lowest_index = std::min(lowest_index, gittins_index(one.loss, price).value);
            }
            if (!winner || one.merit < winner->merit) winner = std::move(one);
        }
    };
    std::vector<Point> candidates = candidates_around(lesson.leaders);
    candidates.push_back(*any);
    consider(std::move(candidates));
    if (!winner) return {Verdict::unaffordable};
    for (int round = 0; round < polishing_rounds; ++round) {
        consider(appraise.downhill_from(*winner));
    }

    // An early model is too sure of itself to be believed about stopping.
    const bool is_spent = question.loss_per_cost && lowest_index >= lesson.best &&
                          lesson.results >= 2 * (space_.size() + 1);
    return {is_spent ? Verdict::not_worth_its_cost : Verdict::worthwhile, std::move(winner->point)};
}

// Sobol's total effects, by Jansen's estimator: how far the model's mean moves when one parameter
// alone is drawn anew.
std::vector<double> Searcher::importances(const std::vector<Evidence>& evidence) {
    constexpr std::size_t draws = 256;
    constexpr int fits = 4;
    for (int fit = 0; fit < fits; ++fit) {
        loss_.fitted_at = 0;
        const Lesson lesson = learn(evidence, sound_for_importances);
        if (lesson.leaders.empty() || lesson.results < space_.size() + 2) return {};
    }
    std::vector<Point> points(draws);
    for (Point& point : points) point = space_.draw(random_);
    const std::vector<double> before = loss_.process.means(points);
    std::vector<double> shares(space_.size());
    for (std::size_t i = 0; i < shares.size(); ++i) {
        std::vector<Point> moved = points;
        for (Point& point : moved) {
            point[i] = random_.fraction();
            point = space_.snapped(std::move(point));
        }
        const std::vector<double> after = loss_.process.means(moved);
        for (std::size_t draw = 0; draw < draws; ++draw) {
            shares[i] += std::pow(after[draw] - before[draw], 2);
        }
    }
    const double total = std::reduce(shares.begin(), shares.end());
    if (!std::isnormal(total)) return {};
    for (double& share : shares) share /= total;
    return shares;
}

}  // namespace berth
