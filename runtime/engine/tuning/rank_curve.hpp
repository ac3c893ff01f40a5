// Finds a study's metric, and its progress, in the lines of one rank of a trial.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>

#include "policies/tuning/fold_counter.hpp"
#include "runtime/engine/tuning/study_spec.hpp"
#include "runtime/jobs/report_line.hpp"

namespace berth::runtime {

/// What progress is counted in, from the last resort to the first choice.
enum class ProgressMeasure : std::uint8_t {
    reports,
    step,
    key,  ///< The study's `progress`, or else the epoch.
};

/// How a study's program reports, as far as its trials have shown. It tells which values may yet
/// be replaced, and so are too early to stop a trial on.
struct ReportingHabits {
    struct OfSource {
        ProgressMeasure measure{};
        bool begins_with_a_stray = false;  ///< As from a sanity check.
        bool repeats = false;              ///< An epoch has several values.
    };

    std::map<record::MetricSource, OfSource> sources;
    std::size_t reporting_ranks = 0;
};

class RankCurve {
public:
    using Reading = LearningCurve::Reading;

    /// What the lines have done since `take_news` was last called.
    struct News {
        std::optional<double> changed_from;  ///< The lowest progress that has a new reading.
        bool starts_over = false;            ///< The earlier readings give no result,
        bool keeps_shape = false;            ///< but they are still the only ones to compare.
        bool has_diverged = false;
        std::optional<double> no_value_at;  ///< The progress of a NaN that came before any value.
    };

    /// `start` and `progress` are where the trial stood when the attempt began.
    RankCurve(const StudySpec& study, ReportingHabits& habits, const FoldCounter& start,
              double progress);

    void add(const ReportLine& line);
    [[nodiscard]] News take_news() { return std::exchange(news_, {}); }

    /// One for each progress, in order.
    [[nodiscard]] const std::deque<Reading>& readings() const { return readings_; }

    /// Frees the older readings before that progress. Returns whether there were any.
    bool trim(double progress);

    /// Lower for a rank whose values are the more to be trusted.
    [[nodiscard]] auto precedence() const {
        return std::pair(name_ != study_->row.metric, source_);
    }

    /// Whether it has given NaN, and no value since, in its latest fold.
    [[nodiscard]] bool awaits_value() const { return !name_.empty() && !has_value_; }
    [[nodiscard]] const FoldCounter& folds() const { return folds_; }

private:
    struct Counts {
        std::optional<double> key;
        std::optional<double> step;
    };

    [[nodiscard]] const Metric* metric_in(const ReportLine& line) const;
    [[nodiscard]] Counts counts_in(const ReportLine& line) const;
    [[nodiscard]] ProgressMeasure measure_for(const Counts& own, const Counts& latest) const;
    void start_over();
    void add_value(Reading reading);

    const StudySpec* study_;
    ReportingHabits* habits_;
    FoldCounter start_;
    double first_progress_;

    std::map<record::MetricSource, Counts> latest_counts_;
    std::string name_;  ///< The metric as the rank spells it; empty until it has.
    record::MetricSource source_{};
    ProgressMeasure measure_{};
    FoldCounter folds_;
    std::size_t reports_ = 0;
    std::int32_t fold_ = 0;
    bool has_value_ = false;

    std::deque<Reading> readings_;
    std::size_t points_ = 0;       ///< How often the progress has changed, with the first time.
    std::size_t values_here_ = 0;  ///< The different values at the latest progress.
    double last_loss_ = 0;
    News news_;
};

}  // namespace berth::runtime
