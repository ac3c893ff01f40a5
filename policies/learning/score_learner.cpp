#include "policies/learning/score_learner.hpp"

#include <algorithm>
#include <cmath>

#include "policies/core/statistics.hpp"

namespace berth {
namespace {

// As logarithms, which for small values are shares.
constexpr double most_change = 7;
constexpr double worth_naming = 0.3;
constexpr double surprising = 0.2;
constexpr double agreeing = 0.1;
constexpr double worth_publishing = 0.01;

/// The average is over about this many of the latest samples.
constexpr double most_samples = 100;

constexpr Seconds shortest_half_life = 600;
constexpr double half_life_per_time_seen = 10;
constexpr Seconds fading_period = 30;

constexpr std::size_t least_siblings = 3;
constexpr std::size_t most_siblings = 16;

/// A lone rank's baseline follows its small changes this fast, as they are more likely its own.
constexpr double drift = 0.1;

std::vector<double> within(const std::vector<double>& values, double centre, double distance) {
    std::vector<double> near = values;
    std::erase_if(near, [&](double value) { return std::abs(value - centre) > distance; });
    return near;
}

/// The lower of two middles, since a slot is more often slow than fast.
double low_median(std::vector<double> values) {
    std::ranges::sort(values);
    return values[(values.size() - 1) / 2];
}

}  // namespace

Seconds ScoreLearner::Track::half_life() const {
    return std::max(shortest_half_life, half_life_per_time_seen * (last_seen - first_seen));
}

ScoreLearner::Track& ScoreLearner::track(ClassId job_class, SlotId slot) {
    const double prior = std::log(priors_[job_class].of[slot]);
    return tracks_.try_emplace({job_class, slot}, Track{prior, prior, prior}).first->second;
}

/// Siblings vouch for a baseline if most of them agree on it, and they also differ among themselves
/// in each parameter in which this job differs from them, which shows that it does not matter.
std::optional<double> ScoreLearner::siblings_baseline(const StepSample& sample) {
    const std::vector<std::uint32_t>& own = sample.point;
    std::vector<const Sibling*> others;
    std::vector<double> baselines;
    for (const Sibling& sibling :
         siblings_[{sample.kind, sample.slots.size(), sample.job_class, sample.device}]) {
        // In a resumed study, only the trials of earlier legs have a point.
        if (sibling.job == sample.job || sibling.point.size() != own.size()) continue;
        if (sibling.phase != sample.phase) continue;
        baselines.push_back(others.emplace_back(&sibling)->baseline);
    }
    if (others.size() < least_siblings) return std::nullopt;
    const double middle = low_median(baselines);
    std::erase_if(others, [&](const Sibling* other) {
        return std::abs(other->baseline - middle) > agreeing;
    });
    if (others.size() < least_siblings || 3 * others.size() < 2 * baselines.size()) {
        return std::nullopt;
    }

    for (std::size_t axis = 0; axis < own.size(); ++axis) {
        const std::uint32_t first = others.front()->point.at(axis);
        const bool all_alike = std::ranges::all_of(
            others, [&](const Sibling* other) { return other->point.at(axis) == first; });
        if (all_alike && own[axis] != first) return std::nullopt;
    }
    return mean(within(baselines, middle, agreeing));
}

void ScoreLearner::note_sibling(const StepSample& sample, double baseline) {
    std::deque<Sibling>& siblings =
        siblings_[{sample.kind, sample.slots.size(), sample.job_class, sample.device}];
    std::erase_if(siblings, [&](const Sibling& sibling) { return sibling.job == sample.job; });
    siblings.push_back({sample.job, sample.point, baseline, sample.phase});
    if (siblings.size() > most_siblings) siblings.pop_front();
}

std::vector<Rescored> ScoreLearner::observe(Time now, const StepSample& sample) {
    const auto past = baselines_.find(sample.job);
    if (past != baselines_.end() &&
        (past->second.job_class != sample.job_class || past->second.phase != sample.phase)) {
        baselines_.erase(past);
    }
    std::vector<Rescored> changes;
    if (sample.slots.size() == 1) {
        observe_alone(now, sample, changes);
    } else {
        observe_gang(now, sample, changes);
    }
    return changes;
}

void ScoreLearner::observe_gang(Time now, const StepSample& sample,
                                std::vector<Rescored>& changes) {
    std::vector<double> residuals(sample.slots.size());
    for (std::size_t rank = 0; rank < residuals.size(); ++rank) {
        residuals[rank] = std::log(sample.compute_seconds[rank]) -
                          track(sample.job_class, sample.slots[rank]).level;
    }
    const auto past = baselines_.find(sample.job);
    const bool past_settles_a_tie = residuals.size() == 2 && past != baselines_.end();
    const double middle = past_settles_a_tie
                              ? low_median({residuals[0], residuals[1], past->second.own})
                              : low_median(residuals);
    const std::vector<double> ordinary = within(residuals, middle, surprising);
    double baseline = ordinary.empty() ? middle : mean(ordinary);
    note_sibling(sample, baseline);

    // Against its own ranks alone, a gang could not tell that all of its slots are a little slow.
    std::optional<double> expected = siblings_baseline(sample);
    if (!expected && past != baselines_.end()) expected = past->second.own;
    if (expected && std::abs(baseline - *expected) <= agreeing) {
        baseline = std::lerp(*expected, baseline, drift);
    }
    baselines_[sample.job] = {baseline, sample.job_class, sample.phase};
    for (std::size_t rank = 0; rank < residuals.size(); ++rank) {
        weigh(now, sample.job_class, sample.slots[rank], residuals[rank] - baseline, changes);
    }
}

/// Starts afresh on a new slot. If the job is as slow there as on the one that it blamed, the
/// slowness is its own, and that slot is cleared.
ScoreLearner::Baseline& ScoreLearner::lone_baseline(Time now, const StepSample& sample,
                                                    double residual,
                                                    std::vector<Rescored>& changes) {
    Baseline fresh{residual, sample.job_class, sample.phase, sample.slots.front()};
    Baseline& baseline = baselines_.try_emplace(sample.job, fresh).first->second;
    if (baseline.slot == fresh.slot) return baseline;

    fresh.is_unlike_siblings = baseline.is_unlike_siblings;
    if (baseline.level_before_blame && residual - baseline.own > surprising) {
        fresh.is_unlike_siblings = true;
        Track& blamed = track(sample.job_class, baseline.slot);
        blamed.level = *baseline.level_before_blame;
        publish(
            sample.job_class, baseline.slot,
            std::exchange(blamed.is_named_slow, false) ? SlotVerdict::cleared : SlotVerdict::none,
            changes);
        share_with_other_classes(now, sample.job_class, baseline.slot, changes);
    }
    return baseline = fresh;
}

void ScoreLearner::observe_alone(Time now, const StepSample& sample,
                                 std::vector<Rescored>& changes) {
    Track& seen = track(sample.job_class, sample.slots.front());
    const double time = std::log(sample.compute_seconds.front());
    const double level = seen.level;
    const double residual = time - level;
    Baseline& baseline = lone_baseline(now, sample, residual, changes);
    if (const auto vouched =
            baseline.is_unlike_siblings ? std::nullopt : siblings_baseline(sample)) {
        baseline.own = *vouched;
        baseline.is_anchored = true;
    }

    double surprise = residual - baseline.own;
    if (surprise < -surprising) {
        // A job that gets faster than its slot was ever thought to be has only warmed up.
        surprise = std::max(surprise, std::min(0.0, std::min(seen.prior, 0.0) - level));
        baseline.own = residual - surprise;
    }
    if (!baseline.is_anchored && std::abs(surprise) <= surprising) {
        baseline.own += drift * surprise;
        seen.held_surprise = 0;
    } else if (weigh(now, sample.job_class, baseline.slot, surprise, changes)) {
        baseline.is_anchored = true;
        baseline.level_before_blame =
            surprise > 0 ? std::optional(baseline.level_before_blame.value_or(level))
                         : std::nullopt;
    }
    note_sibling(sample, time - seen.level);
}

/// True if the slot has changed.
bool ScoreLearner::weigh(Time now, ClassId job_class, SlotId slot, double surprise,
                         std::vector<Rescored>& changes) {
    Track& seen = track(job_class, slot);
    const bool is_large = std::abs(surprise) > surprising;
    const double held = std::exchange(seen.held_surprise, 0);
    const bool is_confirmation = seen.is_named_slow && surprise > 0;  // of what had faded
    if (is_large && held * surprise <= 0 && !is_confirmation) {
        seen.held_surprise = surprise;
        return false;
    }
    seen.samples = is_large ? 1 : std::min(seen.samples + 1, most_samples);
    // Of two surprises, only as much as both showed.
    if (is_large && held * surprise > 0 && std::abs(held) < std::abs(surprise)) surprise = held;
    seen.level = std::clamp(seen.level + surprise / seen.samples, seen.prior - most_change,
                            seen.prior + most_change);
    seen.first_seen = is_large && !is_confirmation ? now : std::min(seen.first_seen, now);
    seen.last_seen = seen.faded_to = now;
    seen.is_borrowed = false;

    const double excess = seen.level - std::max(seen.prior, 0.0);
    const bool is_slow = excess > (seen.is_named_slow ? agreeing : worth_naming);
    SlotVerdict verdict = SlotVerdict::none;
    if (std::exchange(seen.is_named_slow, is_slow) != is_slow) {
        verdict = is_slow ? SlotVerdict::slow : SlotVerdict::recovered;
    }
    publish(job_class, slot, verdict, changes);
    if (is_large || verdict != SlotVerdict::none) {
        share_with_other_classes(now, job_class, slot, changes);
    }
    return is_large;
}

/// What slows one class probably slows the others, until they have seen for themselves.
void ScoreLearner::share_with_other_classes(Time now, ClassId job_class, SlotId slot,
                                            std::vector<Rescored>& changes) {
    const Track seen = track(job_class, slot);
    for (const ClassId id : priors_.ids()) {
        Track& other = track(id, slot);
        const bool has_own_view = !other.is_borrowed && now - other.last_seen < shortest_half_life;
        if (id == job_class || has_own_view || (!seen.is_named_slow && !other.is_borrowed) ||
            other.is_named_slow) {
            continue;
        }
        const double level = other.prior + (seen.is_named_slow ? seen.level - seen.prior : 0);
        other = {.prior = other.prior,
                 .level = level,
                 .published = other.published,
                 .faded_to = now,
                 .is_borrowed = true};
        publish(id, slot, SlotVerdict::none, changes);
    }
}

void ScoreLearner::publish(ClassId job_class, SlotId slot, SlotVerdict verdict,
                           std::vector<Rescored>& changes) {
    Track& known = track(job_class, slot);
    if (verdict == SlotVerdict::none &&
        std::abs(known.level - known.published) < worth_publishing) {
        return;
    }
    known.published = known.level;
    changes.push_back({slot, job_class, std::exp(known.level), verdict});
}

std::vector<Rescored> ScoreLearner::fade(Time now) {
    std::vector<Rescored> changes;
    if (now - faded_to_ < fading_period) return changes;
    faded_to_ = now;
    for (auto& [key, known] : tracks_) {
        if (known.faded_to >= now) continue;
        const double kept =
            std::exp2((std::exchange(known.faded_to, now) - now) / known.half_life());
        known.level = std::lerp(known.prior, known.level, kept);
        known.samples = std::lerp(1.0, known.samples, kept);
        if (std::abs(known.level - known.published) >= worth_publishing) {
            publish(key.first, key.second, SlotVerdict::none, changes);
        }
    }
    return changes;
}

}  // namespace berth
