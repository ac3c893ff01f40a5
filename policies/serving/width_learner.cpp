#include "policies/serving/width_learner.hpp"

#include <algorithm>

namespace berth {
namespace {

constexpr Seconds correction_period = 0.2;

/// A model's first call with a new shape is often slow, so a width starts from the quickest of
/// this many.
constexpr std::size_t opening_calls = 3;

/// The profile, made to pass through one call of another width. A wide row costs as much as several
/// profiled ones, and so gains less from a batch. Half of the call's time is not put down to that,
/// since a flat profile would turn a little noise into many rows.
LatencyModel fitted_to_call(const LatencyModel& profile, Width width, std::size_t items,
                            Seconds time) {
    std::size_t stretch = 1;
    while (2 * profile.mean(items * stretch) < time &&
           static_cast<double>(2 * stretch) <= size_ratio_of(width)) {
        stretch *= 2;
    }
    const double level = std::max(time, 1e-9) / profile.mean(items * stretch);
    std::vector<LatencyModel::Row> rows = profile.rows();
    for (LatencyModel::Row& row : rows) {
        const double factor = level * profile.mean(row.items * stretch) / profile.mean(row.items);
        for (Seconds& sample : row.samples) sample *= factor;
    }
    return LatencyModel(std::move(rows));
}

}  // namespace

bool WidthLearner::add(Width width, std::size_t items, Seconds time, Time now) {
    if (!widths_.contains(width)) widths_.emplace(width, Learning{LatencyLearner(*profile_)});
    auto& [learner, calls, corrected_at] = widths_.at(width);
    ++calls;
    const bool starts_afresh =
        width != 0 &&
        (calls == 1 || (calls <= opening_calls && time < models_.at(width)->mean(items)));
    if (starts_afresh) {
        learner = LatencyLearner(fitted_to_call(*profile_, width, items, time));
    } else {
        learner.add(items, time);
        if (now < corrected_at + correction_period) return false;
    }
    corrected_at = now;
    models_.set(width, std::make_shared<LatencyModel>(learner.model()));
    return true;
}

bool WidthLearner::forget_old_corrections(Time now) {
    const auto is_old = [&](const auto& entry) {
        return now >= entry.second.corrected_at + longest_life_of_a_correction;
    };
    for (const auto& entry : widths_) {
        if (!is_old(entry)) continue;
        entry.first == 0 ? models_.set(0, profile_) : models_.forget(entry.first);
    }
    return std::erase_if(widths_, is_old) > 0;
}

}  // namespace berth
