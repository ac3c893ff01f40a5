#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

namespace berth {

/// The losses that a trial has reported as it went. A curve's memory grows with the logarithm of
/// its length.
class LearningCurve {
public:
    /// Where trials are alike: as far into the same fold, by the program's own count.
    struct Place {
        std::int32_t fold = 0;
        double progress = 0;

        auto operator<=>(const Place&) const = default;
    };

    struct Reading {
        double progress = 0;  ///< It counts on through the folds.
        double loss = 0;
        std::int32_t fold = 0;
        double fold_start = 0;  ///< What `progress` adds to the program's own count.
        bool is_open = false;   ///< It may yet be revised, so it is not compared while it is last.

        [[nodiscard]] Place place() const { return {fold, progress - fold_start}; }
    };

    /// Readings whose progress differs by less than this factor tell nothing new.
    static constexpr double finest_spacing = 1.015;

    /// Whether `next` undoes `earlier`, as the first reading after a restart does.
    [[nodiscard]] static bool undoes(const Reading& next, const Reading& earlier) {
        return earlier.progress >= next.progress || earlier.fold > next.fold;
    }

    /// Drops the readings that this one undoes.
    void add(Reading reading);

    [[nodiscard]] const std::vector<Reading>& readings() const { return readings_; }
    [[nodiscard]] double progress() const {
        return readings_.empty() ? 0 : readings_.back().progress;
    }

    /// Where the trial was when it had made that much progress, if it has.
    [[nodiscard]] std::optional<Place> place_at(double progress) const;

    /// The last reading of that fold, if a later fold has begun.
    [[nodiscard]] std::optional<Reading> end_of(std::int32_t fold) const;

    /// The loss at each rung that the trial has reached. Each is a mean over the last tenth of the
    /// way there, since a loss that is reported at every step is noisy. A fold that ended short of
    /// a rung gives its last loss.
    [[nodiscard]] std::vector<double> losses_at(const std::vector<Place>& rungs) const;

private:
    [[nodiscard]] std::vector<Reading>::const_iterator end_of_settled() const;

    std::vector<Reading> readings_;
};

}  // namespace berth
