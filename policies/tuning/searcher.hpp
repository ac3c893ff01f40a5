// Chooses the next configuration to try, from a model of the loss and one of the cost.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>
#include <vector>

#include "policies/tuning/gaussian_process.hpp"

namespace berth {

inline constexpr double unlimited = std::numeric_limits<double>::infinity();

enum class SearchMethod : std::uint8_t { gittins, logeipc, random };
constexpr auto names_of(SearchMethod /*tag*/) {
    return std::to_array<std::string_view>({"gittins", "logeipc", "random"});
}

struct Evidence {
    Point point;
    std::optional<double> loss;  ///< Infinite if the configuration failed.
    std::optional<double> cost;  ///< The cost of a whole trial.
    bool is_final = true;        ///< Otherwise the loss is a forecast.
    bool may_be_tried = false;   ///< The result is another study's, so the point may run again.
};

/// What a searcher needs for a suggestion. A question holds copies, so that another thread can
/// answer it.
struct Question {
    struct Running {
        Point point;
        double spent = 0;
    };

    std::vector<Evidence> evidence;
    std::vector<Running> running;
    double budget_left = unlimited;
    std::optional<double> loss_per_cost;  ///< The user's own rate of exchange.
};

struct Suggestion {
    enum class Verdict : std::uint8_t { worthwhile, not_worth_its_cost, unaffordable, exhausted };

    Verdict verdict{};
    Point point;  ///< Set if the verdict is `worthwhile` or `not_worth_its_cost`.
};

class Searcher {
public:
    Searcher(Space space, SearchMethod method, std::uint64_t seed);

    /// Never suggests a configuration that the question already has.
    [[nodiscard]] Suggestion suggest(const Question& question);

    /// Each parameter's share of the modelled loss's variation; none with too little evidence.
    [[nodiscard]] std::vector<double> importances(const std::vector<Evidence>& evidence);

private:
    /// A Gaussian process on standardised values, which is refitted as they grow in number.
    struct Surrogate {
        GaussianProcess process;
        double least_spread = 0;  ///< The spread to assume if all values are the same.
        double centre = 0;
        double spread = 1;
        std::size_t fitted_at = 0;
        bool has_data = false;

        void learn(const std::vector<Point>& points, std::vector<double> values, std::size_t seen);
    };
    struct Lesson;
    class Appraiser;

    [[nodiscard]] Lesson learn(const std::vector<Evidence>& evidence, double sound_share);
    [[nodiscard]] std::vector<Point> candidates_around(const std::vector<Point>& leaders);
    [[nodiscard]] Point nudged(Point point, double stride);

    Space space_;
    SearchMethod method_;
    Random random_;
    Surrogate loss_;
    Surrogate log_cost_;
    Surrogate failure_;  ///< 1 where a trial failed or diverged, and else 0.
};

}  // namespace berth
