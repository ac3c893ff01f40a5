// Decides, from learning curves, which trial that has reached a rung goes on.
#pragma once

#include <optional>

#include "policies/tuning/trial.hpp"

namespace berth {

enum class EarlyStopping : std::uint8_t {
    gittins,  ///< The multi-stage index.
    asha,     ///< Asynchronous successive halving: the best third of each rung.
    none,
};
constexpr auto names_of(EarlyStopping /*tag*/) {
    return std::to_array<std::string_view>({"gittins", "asha", "none"});
}

class Promoter {
public:
    struct Situation {
        const Trials& trials;
        double budget_left = unlimited;  ///< Net of what the running trials have yet to spend.
        std::optional<double> loss_per_cost;
        bool may_start_more = true;
        std::optional<TrialId> at_a_rung;  ///< A running trial, which would need no restart.
        bool can_pause = true;
    };

    Promoter(EarlyStopping method, double length);

    /// The progress at which trials are compared, in order. The last rung is a trial's length.
    [[nodiscard]] const std::vector<double>& rungs() const { return rungs_; }

    /// The paused trial, or the one at a rung, that should run next. None if a new one should.
    [[nodiscard]] std::optional<TrialId> choose(const Situation& now);

    /// For each rung, how a loss there typically changes by the end.
    [[nodiscard]] std::vector<double> changes_to_come(const Trials& trials) const;

    /// What a trial would cost in all, if it has gone far enough to tell.
    [[nodiscard]] std::optional<double> whole_cost(const Trial& trial) const;

private:
    /// The best trial that waits at one rung.
    struct Contender {
        TrialId id{};
        std::size_t rung = 0;
        std::size_t reached = 0;  ///< How many trials have come that far,
        std::size_t better = 0;   ///< and how many of them with a lower loss.
    };

    void fit_costs(const Trials& trials);
    [[nodiscard]] double cost_from(double progress) const {
        return per_progress_ * (rungs_.back() - progress);
    }

    /// The contenders, from the highest rung down.
    [[nodiscard]] std::vector<Contender> contenders(const Situation& now) const;

    [[nodiscard]] double rate_of_exchange(const Situation& now) const;
    [[nodiscard]] double variance_told_at(std::size_t rung) const;
    void price_stages(double rate);
    [[nodiscard]] std::optional<TrialId> by_index(const Situation& now,
                                                  const std::vector<Contender>& contenders,
                                                  bool may_start);

    EarlyStopping method_;
    std::vector<double> rungs_;
    double start_up_cost_ = 0;
    double per_progress_ = 0;
    std::vector<double> offsets_;  ///< The index less the mean, before each stage.
    /// The costs of the first stage and of a whole trial that `offsets_` assumes.
    double priced_start_ = 0;
    double priced_whole_ = 0;
};

}  // namespace berth
