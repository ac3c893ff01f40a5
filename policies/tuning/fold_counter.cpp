#include "policies/tuning/fold_counter.hpp"

#include <algorithm>
#include <utility>

namespace berth {
namespace {

/// Phases may report at different intervals, so the beginning is this much of the way.
constexpr double beginning_of_a_fold = 0.25;

}  // namespace

FoldCounter::FoldCounter(const LearningCurve& so_far, bool last_fold_is_over)
    : is_restarting_(!so_far.readings().empty()), last_fold_is_over_(last_fold_is_over) {
    for (const LearningCurve::Reading& reading : so_far.readings()) {
        const double count = reading.place().progress;
        if (fold_ && fold_->number == reading.fold) {
            fold_->last_count = count;
        } else {
            previous_ = std::exchange(fold_, Fold{reading.fold, reading.fold_start, count, count});
        }
    }
}

bool FoldCounter::is_at_beginning(double count) const {
    const Fold fold = fold_.value_or(Fold{});
    return count <= std::max(fold.first_count, 1.0) ||
           count < beginning_of_a_fold * fold.last_count;
}

/// Whether a checkpoint lies nearer behind, near the end of the previous fold, than ahead.
bool FoldCounter::is_in_previous_fold(double count) const {
    if (!fold_ || !previous_ || count > previous_->last_count) return false;
    return count - fold_->last_count > previous_->last_count - count + fold_->last_count + 1;
}

void FoldCounter::begin_fold(double count) {
    const Fold last = fold_.value_or(Fold{});
    const double first_stride = count > 0 ? std::min(count, 1.0) : 1;
    previous_ = std::exchange(
        fold_, Fold{last.number + 1, last.start + last.last_count + first_stride - count, count});
}

void FoldCounter::restart_at(double count) {
    const Fold last = fold_.value_or(Fold{});
    if (last_fold_is_over_ && count < last.last_count && count <= std::max(last.first_count, 1.0)) {
        begin_fold(count);
    } else if (is_in_previous_fold(count)) {
        fold_ = std::exchange(previous_, std::nullopt);
    } else if (count > std::max(last.first_count, 1.0)) {
        resumed_at_ = count;
    }
}

LearningCurve::Reading FoldCounter::reading_at(double count) {
    const Fold last = fold_.value_or(Fold{.first_count = count, .last_count = count});
    const std::optional<double> behind = std::exchange(behind_, std::nullopt);
    const bool has_one_count = last.first_count == last.last_count;
    if (std::exchange(is_restarting_, false)) {
        restart_at(count);
    } else if (count >= last.last_count) {
        // What seemed to begin a fold only spoke of an early epoch, and the old fold goes on.
        if (has_one_count && previous_ && count > previous_->last_count &&
            count > last.last_count + 1) {
            fold_ = std::exchange(previous_, std::nullopt);
        }
    } else if (has_one_count && last.number == 0) {
        fold_.reset();  // one value is a stray, and no fold
    } else if (is_at_beginning(count)) {
        begin_fold(count);
    } else if (!behind || count <= *behind) {
        // One line may speak of an earlier epoch, such as the best. It takes two to go back.
        behind_ = count;
        return {last.start + last.last_count, 0, last.number, last.start, true};
    }
    Fold& fold = fold_ ? *fold_ : fold_.emplace(Fold{.first_count = count});
    fold.first_count = std::min(fold.first_count, count);
    fold.last_count = count;
    const bool may_be_no_fold = fold.number > 0 && count == fold.first_count;
    return {fold.start + count, 0, fold.number, fold.start, may_be_no_fold};
}

}  // namespace berth
