#pragma once

#include <vector>

namespace berth {

/// The losses that a trial has reported as it went. A curve's memory grows with the logarithm of
/// its length.
class LearningCurve {
public:
    struct Reading {
        double progress = 0;
        double loss = 0;
    };

    /// Readings whose progress differs by less than this factor tell nothing new.
    static constexpr double finest_spacing = 1.015;

    /// Drops the readings at that progress or beyond, which are from before a restart.
    void add(Reading reading);

    [[nodiscard]] const std::vector<Reading>& readings() const { return readings_; }
    [[nodiscard]] double progress() const {
        return readings_.empty() ? 0 : readings_.back().progress;
    }

    /// The loss at each rung that the trial has reached. Each is a mean over the last tenth of the
    /// way there, since a loss that is reported at every step is noisy.
    [[nodiscard]] std::vector<double> losses_at(const std::vector<double>& rungs) const;

private:
    std::vector<Reading> readings_;
};

}  // namespace berth
