#include "runtime/engine/tuning/trial_reader.hpp"

#include <algorithm>

namespace berth::runtime {
namespace {

/// Each rank gives its last reading up to that progress. The mean is taken about one of the losses,
/// so that ranks that agree give their value to the digit.
LearningCurve::Reading mean_at(const std::vector<const RankCurve*>& ranks,
                               LearningCurve::Reading reading) {
    double sum = 0;
    double count = 0;
    reading.is_open = false;
    for (const RankCurve* rank : ranks) {
        const auto& own = rank->readings();
        const auto next =
            std::ranges::upper_bound(own, reading.progress, {}, &LearningCurve::Reading::progress);
        if (next == own.begin()) continue;
        sum += std::prev(next)->loss - reading.loss;
        ++count;
        reading.is_open |= next == own.end() && own.back().is_open;
    }
    reading.loss += sum / count;
    return reading;
}

}  // namespace

TrialReader::TrialReader(const StudySpec& study, ReportingHabits& habits, const Trial& trial,
                         bool last_fold_is_over)
    : study_(&study),
      habits_(&habits),
      start_(trial.curve, last_fold_is_over),
      first_progress_(trial.curve.progress()),
      first_loss_(trial.loss()),
      best_before_(first_loss_.value_or(unlimited)) {}

/// A metric never mixes sources, so only the ranks with the best one count.
TrialReader::Ranks TrialReader::ranks_that_count() const {
    Ranks ranks;
    for (const auto& [number, rank] : ranks_) {
        if (rank.readings().empty()) continue;
        if (!ranks.empty() && rank.precedence() < ranks.front()->precedence()) ranks.clear();
        if (ranks.empty() || rank.precedence() == ranks.front()->precedence()) {
            ranks.push_back(&rank);
        }
    }
    return ranks;
}

TrialReader::Update TrialReader::read(std::int32_t rank, std::span<const ReportLine> lines) {
    RankCurve& curve =
        ranks_.try_emplace(rank, *study_, *habits_, start_, first_progress_).first->second;
    for (const ReportLine& line : lines) curve.add(line);
    const RankCurve::News news = curve.take_news();
    Update update{.has_diverged = news.has_diverged, .no_value_at = news.no_value_at};
    if (!news.changed_from && !news.starts_over) return update;

    const Ranks before = std::exchange(counted_, ranks_that_count());
    const auto counts = [&](const RankCurve* one) { return std::ranges::count(counted_, one) > 0; };
    if (!counts(&curve) && counted_ == before) return update;
    const bool is_replaced =
        news.starts_over || (counted_.size() <= before.size() && counted_ != before);
    double from = std::min(merged_to_, news.changed_from.value_or(0));
    if (is_replaced || (counted_ != before && !is_trimmed_)) {
        best_before_ = first_loss_.value_or(unlimited);
        from = 0;
    }
    update.starts_over = is_replaced && !news.keeps_shape && !first_loss_;
    update.readings = merge(counted_, from, false);
    is_trimmed_ |= curve.trim(merged_to_);
    return update;
}

TrialReader::Update TrialReader::finish() {
    return {.readings = merge(counted_, merged_to_, true)};
}

std::vector<TrialReader::Reading> TrialReader::merge(const Ranks& ranks, double from,
                                                     bool is_over) {
    if (ranks.empty()) return {};
    const auto [slowest, furthest] = std::ranges::minmax(
        ranks, {}, [](const RankCurve* rank) { return rank->readings().back().progress; });
    const double reached_by_all = is_over ? unlimited : slowest->readings().back().progress;
    const auto& own = furthest->readings();
    auto next = std::ranges::lower_bound(own, from, {}, &Reading::progress);
    // Ranks that have reported in other trials may be about to in this one.
    const bool awaits_ranks = ranks.size() < habits_->reporting_ranks && own.size() == 1;
    habits_->reporting_ranks = std::max(habits_->reporting_ranks, ranks.size());

    std::vector<Reading> merged;
    for (; next != own.end() && next->progress <= reached_by_all; ++next) {
        merged.push_back(mean_at(ranks, *next));
        merged_to_ = next->progress;
    }
    const std::size_t whole = merged.size();
    if (next != own.end()) {
        // Any report may be the last, so the curve ends with what the ranks have said so far.
        if (!merged.empty() && merged.back().is_open) merged.pop_back();
        merged.push_back(mean_at(ranks, own.back()));
        merged.back().is_open = true;
    }
    if (merged.empty()) return merged;
    merged.back().is_open = !is_over && (merged.back().is_open || awaits_ranks);

    if (study_->row.result == TrialResult::best) {
        double best = best_before_;
        for (std::size_t i = 0; i < merged.size(); ++i) {
            merged[i].loss = best = std::min(best, merged[i].loss);
            if (i + 1 < whole) best_before_ = best;
        }
    }
    return merged;
}

bool TrialReader::awaits_value() const {
    if (!counted_.empty()) return std::ranges::all_of(counted_, &RankCurve::awaits_value);
    return std::ranges::any_of(ranks_, [](const auto& rank) { return rank.second.awaits_value(); });
}

std::optional<double> TrialReader::resumed_at() const {
    return counted_.empty() ? std::nullopt : counted_.front()->folds().resumed_at();
}

}  // namespace berth::runtime
