// Makes one curve of what a trial's ranks report: their mean at each progress, or for a study of
// best results, the best such mean so far.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "runtime/engine/tuning/rank_curve.hpp"

namespace berth::runtime {

/// Reads one attempt.
class TrialReader {
public:
    using Reading = LearningCurve::Reading;

    struct Update {
        bool starts_over = false;       ///< The trial's earlier readings are to be forgotten.
        std::vector<Reading> readings;  ///< The first may repeat or undo earlier ones.
        bool has_diverged = false;
        std::optional<double> no_value_at;  ///< The progress of a NaN that came before any value.
    };

    /// The study and the habits must outlive it. `trial` is as the attempt finds it.
    TrialReader(const StudySpec& study, ReportingHabits& habits, const Trial& trial,
                bool last_fold_is_over);

    [[nodiscard]] Update read(std::int32_t rank, std::span<const ReportLine> lines);

    /// The readings that still waited for another rank, or for their epoch's end.
    [[nodiscard]] Update finish();

    /// Whether the metric has been reported, and has yet to be a number.
    [[nodiscard]] bool awaits_value() const;

    /// Where the attempt took up a checkpoint, if that lay beyond a fold's beginning.
    [[nodiscard]] std::optional<double> resumed_at() const;

private:
    using Ranks = std::vector<const RankCurve*>;

    [[nodiscard]] Ranks ranks_that_count() const;
    [[nodiscard]] std::vector<Reading> merge(const Ranks& ranks, double from, bool is_over);

    const StudySpec* study_;
    ReportingHabits* habits_;
    FoldCounter start_;
    double first_progress_;
    std::optional<double> first_loss_;

    std::map<std::int32_t, RankCurve> ranks_;
    Ranks counted_;
    double merged_to_ = 0;
    double best_before_;  ///< The least of the means before `merged_to_`.
    bool is_trimmed_ = false;
};

}  // namespace berth::runtime
