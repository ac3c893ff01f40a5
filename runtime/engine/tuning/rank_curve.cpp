#include "runtime/engine/tuning/rank_curve.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

namespace berth::runtime {
namespace {

/// A rank that reports late is matched with so many of the others' earlier readings.
constexpr std::size_t readings_kept = 256;

/// Past this, the readings that wait for a rank that has fallen silent are given up.
constexpr std::size_t most_readings_waiting = 4096;

/// The metric of that name, or else one that differs from it only in case.
const Metric* find_in_any_case(const ReportLine& line, std::string_view name) {
    auto found = std::ranges::find(line.metrics, name, &Metric::name);
    if (found == line.metrics.end()) {
        const auto lower = [](unsigned char letter) { return std::tolower(letter); };
        found = std::ranges::find_if(line.metrics, [&](const Metric& metric) {
            return std::ranges::equal(metric.name, name, {}, lower, lower);
        });
    }
    return found == line.metrics.end() ? nullptr : &*found;
}

}  // namespace

RankCurve::RankCurve(const StudySpec& study, ReportingHabits& habits, const FoldCounter& start,
                     double progress)
    : study_(&study), habits_(&habits), start_(start), first_progress_(progress), folds_(start) {}

/// Only the exact name takes over from another spelling.
const Metric* RankCurve::metric_in(const ReportLine& line) const {
    const std::string& wanted = study_->row.metric;
    const Metric* metric = find_in_any_case(line, wanted);
    const bool counts =
        metric != nullptr && (name_.empty() || metric->name == name_ || metric->name == wanted);
    return counts ? metric : nullptr;
}

RankCurve::Counts RankCurve::counts_in(const ReportLine& line) const {
    const std::string key = study_->progress_key.value_or("epoch");
    Counts counts;
    if (line.step) counts.step = static_cast<double>(*line.step);
    if (key == "step") return {counts.step};
    if (key == "epoch" && line.epoch) {
        counts.key = line.epoch;
    } else if (const Metric* metric = find_in_any_case(line, key)) {
        counts.key = metric->value;
    }
    if (counts.key && (!std::isfinite(*counts.key) || *counts.key < 0)) counts.key.reset();
    return counts;
}

ProgressMeasure RankCurve::measure_for(const Counts& own, const Counts& latest) const {
    using enum ProgressMeasure;
    if (study_->progress_key) return latest.key ? key : reports;
    ProgressMeasure measure = std::max(measure_, own.step ? step : reports);
    if (own.key) measure = key;
    // In $BERTH_REPORT, lines with a step and lines with an epoch may alternate.
    if (const ProgressMeasure usual = habits_->sources[source_].measure;
        source_ == record::MetricSource::report && usual != reports) {
        measure = usual;
    }
    const std::optional<double>& count = measure == key ? latest.key : latest.step;
    return count ? measure : reports;
}

void RankCurve::start_over() {
    news_.starts_over |= !readings_.empty();
    news_.keeps_shape = false;
    readings_.clear();
    folds_ = start_;
    reports_ = points_ = 0;
    has_value_ = false;
}

void RankCurve::add(const ReportLine& line) {
    const Counts own = counts_in(line);
    Counts& latest = latest_counts_[line.source];
    if (own.key) latest.key = own.key;
    if (own.step) latest.step = own.step;
    const Metric* metric = metric_in(line);
    if (metric == nullptr) return;

    const bool is_taken_over = metric->name != name_ || line.source != source_;
    const ProgressMeasure old_measure = measure_;
    if (is_taken_over) {
        name_ = metric->name;
        source_ = line.source;
        measure_ = {};
    }
    measure_ = measure_for(own, latest);
    const std::optional<double> count = measure_ == ProgressMeasure::key ? latest.key : latest.step;
    if (is_taken_over || measure_ != old_measure) {
        // A file of final results says nothing of the epochs before.
        const bool keeps_shape = measure_ == ProgressMeasure::key && old_measure == measure_ &&
                                 !readings_.empty() && count >= readings_.back().progress;
        start_over();
        news_.keeps_shape = keeps_shape;
    }

    ++reports_;
    Reading reading = measure_ == ProgressMeasure::reports
                          ? Reading{first_progress_ + static_cast<double>(reports_)}
                          : folds_.reading_at(count.value_or(0));
    reading.loss = study_->row.loss_of(metric->value);
    if (std::exchange(fold_, reading.fold) != reading.fold) has_value_ = false;
    if (std::isfinite(reading.loss)) {
        add_value(reading);
    } else if (has_value_) {
        news_.has_diverged = true;
    } else if (measure_ >= habits_->sources[source_].measure) {
        news_.no_value_at = reading.progress;
    }
}

void RankCurve::add_value(Reading reading) {
    ReportingHabits::OfSource& habit = habits_->sources[source_];
    has_value_ = true;
    const bool is_new_value = reading.loss != std::exchange(last_loss_, reading.loss);
    if (!readings_.empty() && readings_.back().progress == reading.progress) {
        values_here_ += is_new_value && !reading.is_open ? 1 : 0;
        const bool replaces_a_stray = points_ == 1 && values_here_ == 2;
        if (study_->row.result == TrialResult::best && !replaces_a_stray) {
            reading.loss = std::min(reading.loss, readings_.back().loss);
        }
        habit.repeats |= values_here_ > 2;
    } else {
        if (points_ > 0) {
            habit.measure = std::max(habit.measure, measure_);
            (points_ == 1 ? habit.begins_with_a_stray : habit.repeats) |= values_here_ > 1;
        }
        if (points_ == 1 && LearningCurve::undoes(reading, readings_.back())) {
            news_.starts_over = true;
            news_.keeps_shape = false;
            points_ = 0;
        }
        ++points_;
        values_here_ = 1;
    }
    reading.is_open |= habit.repeats || measure_ < habit.measure ||
                       (habit.begins_with_a_stray && points_ == 1 && values_here_ == 1);
    while (!readings_.empty() && LearningCurve::undoes(reading, readings_.back())) {
        readings_.pop_back();
    }
    readings_.push_back(reading);
    news_.changed_from = std::min(reading.progress, news_.changed_from.value_or(reading.progress));
}

bool RankCurve::trim(double progress) {
    const std::size_t before = readings_.size();
    while (readings_.size() > most_readings_waiting ||
           (readings_.size() > readings_kept && readings_[1].progress <= progress)) {
        readings_.pop_front();
    }
    return readings_.size() < before;
}

}  // namespace berth::runtime
