// A program's count of epochs or steps may go back. If it goes back to its beginning, a new fold or
// phase has begun. If it goes back only some way, or in a new attempt, a checkpoint has been
// loaded.
#pragma once

#include <optional>

#include "policies/tuning/learning_curve.hpp"

namespace berth {

/// Gives each count that a program names its place on the trial's curve.
class FoldCounter {
public:
    FoldCounter() = default;

    /// For an attempt that goes on from a checkpoint. `last_fold_is_over` says that a return to the
    /// beginning starts the next fold, and not the last one again.
    FoldCounter(const LearningCurve& so_far, bool last_fold_is_over);

    /// A reading at that count, with no loss yet.
    [[nodiscard]] LearningCurve::Reading reading_at(double count);

    /// The attempt's first count, if that lay beyond its fold's beginning.
    [[nodiscard]] std::optional<double> resumed_at() const { return resumed_at_; }

private:
    struct Fold {
        std::int32_t number = 0;
        double start = 0;
        double first_count = 0;
        double last_count = 0;
    };

    [[nodiscard]] bool is_at_beginning(double count) const;
    [[nodiscard]] bool is_in_previous_fold(double count) const;
    void restart_at(double count);
    void begin_fold(double count);

    std::optional<Fold> fold_;
    std::optional<Fold> previous_;
    std::optional<double> behind_;  ///< The last count, if it was lower than the one before.
    bool is_restarting_ = false;
    bool last_fold_is_over_ = false;
    std::optional<double> resumed_at_;
};

}  // namespace berth
