#include "runtime/reading/pace.hpp"

#include <algorithm>
#include <functional>
#include <utility>

namespace berth::runtime {
namespace {

// A printed count is seen up to 0.2 s late, which matters little over a long time, or if many come.
constexpr Seconds long_enough = 2;
constexpr int sightings_enough = 20;
constexpr Seconds shortest_timed = 0.1;

constexpr std::size_t most_rivals = 100;

bool is_same_counter(const Count& one, const Count& other) {
    return one.kind == other.kind && one.counter == other.counter;
}

}  // namespace

/// A script may prepare its data under one bar and train under the next. But an evaluation's bar
/// comes while the training's is unfinished, or does not last as long as that has.
bool Pace::gives_way_to(const Count& count, Time now) {
    if (!followed_) return true;
    const Count& own = followed_->latest;
    if (count.kind < own.kind && (!has_given_steps_ || own.kind == Count::Kind::epoch)) return true;
    if (own.is_unfinished || rivals_.size() > most_rivals) return false;
    // A file that is read late goes over the same steps again.
    if (count.time && *count.time <= followed_->last_seen) return false;
    Rival& rival = rivals_.try_emplace({count.kind, count.counter}, Rival{now}).first->second;
    const bool is_news = count.kind == Count::Kind::bar || count.value > rival.highest;
    rival.highest = std::max(rival.highest, count.value);
    return is_news && now - rival.first_seen > followed_->last_seen - followed_->first_seen;
}

void Pace::add(const Count& count, Time now) {
    if (followed_ && is_same_counter(followed_->latest, count)) {
        advance(*followed_, count, now);
        return;
    }
    const bool is_bar = count.kind == Count::Kind::bar;
    if ((is_bar && count.value == 0) || !gives_way_to(count, now)) return;
    followed_ = {count, now, now, count.time.value_or(now)};
    rivals_.clear();
    step_ = count.value;
    // The last counter may have counted this step already.
    const std::int64_t first_steps = has_given_steps_ ? 0 : 1;
    untaken_ = is_bar ? count.value : first_steps;
}

void Pace::advance(Followed& followed, const Count& count, Time now) {
    const Count before = std::exchange(followed.latest, count);
    // Keras may draw each epoch's bar only when it is full.
    const bool is_full_again = count.value == before.value && count.epoch != before.epoch &&
                               !count.is_unfinished && !before.is_unfinished;
    const bool starts_over = count.value < before.value || is_full_again;
    std::int64_t steps = count.value - before.value;
    if (starts_over) steps = count.kind == Count::Kind::bar ? count.value : 1;
    if (steps == 0) return;

    constexpr auto most = static_cast<std::int64_t>(highest_step);
    step_ = std::min(step_ + steps, most);
    untaken_ = std::min(untaken_ + steps, most);
    rivals_.clear();
    followed.last_seen = now;
    followed.steps = starts_over ? 0 : std::min(followed.steps + steps, most);
    ++followed.sightings;
    if (starts_over) followed.since = count.time.value_or(now);
}

std::optional<ReportLine> Pace::take(bool is_last) {
    if (!followed_ || untaken_ == 0) return std::nullopt;
    const Count& latest = followed_->latest;
    std::optional<Seconds> seconds = latest.step_seconds;
    if (latest.kind != Count::Kind::bar) {
        const Time until = latest.time.value_or(followed_->last_seen);
        const Seconds span = until - followed_->since;
        const bool is_timed =
            followed_->steps > 0 && span > 0 && span < never &&
            (latest.time || span >= long_enough ||
             (followed_->sightings >= sightings_enough && span >= shortest_timed));
        if (!is_timed && !is_last) return std::nullopt;
        if (is_timed) seconds = span / static_cast<double>(followed_->steps);
        followed_->since = until;
        followed_->steps = followed_->sightings = 0;
    }
    has_given_steps_ = true;
    const std::size_t counter = std::hash<std::string>()(latest.counter);
    return ReportLine{.step = step_,
                      .seconds = seconds,
                      .folded_steps = std::exchange(untaken_, 0),
                      .source = record::MetricSource::output,
                      .phase = static_cast<std::uint32_t>(counter) | 1U};
}

}  // namespace berth::runtime
