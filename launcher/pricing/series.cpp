#include "launcher/pricing/series.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/format.h>

#include "runtime/base/errors.hpp"
#include "runtime/base/text.hpp"

namespace berth {
namespace {

/// No grid is this dirty: lignite alone is about 1200.
constexpr double implausible_grams_per_kwh = 1500;

/// Above the price caps of wholesale markets, but below most prices of a MWh.
constexpr double implausible_usd_per_kwh = 15;

constexpr Seconds shortest_month = 28 * seconds_per_day;

std::string place_of(const SeriesFile& file, const Samples& samples, const SeriesSample& row) {
    return fmt::format("{}:{}{}", file.name, samples.places_are_lines ? "" : " entry ", row.place);
}

void sort_and_drop_repeats(const SeriesFile& file, Samples& samples) {
    std::vector<SeriesSample>& rows = samples.rows;
    std::ranges::stable_sort(rows, {}, &SeriesSample::time);
    for (std::size_t i = 1; i < rows.size(); ++i) {
        const SeriesSample& before = rows[i - 1];
        if (rows[i].time != before.time || rows[i].value == before.value) continue;
        throw InputError(fmt::format(
            "{}: gives another value for {} than {} {} does; remove one of them, or, if the clocks "
            "went back, give the times their offsets",
            place_of(file, samples, rows[i]), utc_text(before.time),
            samples.places_are_lines ? "line" : "entry", before.place));
    }
    rows.erase(std::ranges::unique(rows, {}, &SeriesSample::time).begin(), rows.end());
}

Seconds step_of(const SeriesFile& file, const Samples& samples) {
    if (samples.step) return *samples.step;
    std::map<Seconds, std::size_t> counts;
    for (std::size_t i = 1; i < samples.rows.size(); ++i) {
        ++counts[std::round(1000 * (samples.rows[i].time - samples.rows[i - 1].time)) / 1000];
    }
    if (!counts.empty()) {
        return std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; })
            ->first;
    }
    if (samples.step_if_alone || samples.rows.front().end) return samples.step_if_alone.value_or(0);
    throw InputError(fmt::format(
        "{}: is the only row, so how long it holds is not known; add another, or give its value as "
        "a constant",
        place_of(file, samples, samples.rows.front())));
}

Interval interval_of(const Samples& samples, std::size_t i, Seconds step) {
    // Times that were rounded to the millisecond leave no gap.
    constexpr Seconds slack = 2e-3;
    const std::vector<SeriesSample>& rows = samples.rows;
    const Time time = rows[i].time;
    if (samples.times_are_ends) {
        const Time before = i > 0 ? rows[i - 1].time : -never;
        return {before > time - step - slack ? before : time - step, time};
    }
    Time end = rows[i].end.value_or(time + step);
    if (!rows[i].end && step >= shortest_month && starts_a_month(time)) {
        end = months_after(time, static_cast<int>(std::lround(12 * step / seconds_per_year)));
    }
    const Time next = i + 1 < rows.size() ? rows[i + 1].time : never;
    return {time, next < end + slack ? next : end};
}

}  // namespace

Series read_series(const SeriesFile& file) {
    const bool is_json = trim(file.text).starts_with('{') || trim(file.text).starts_with('[');
    Samples samples = is_json ? samples_in_json(file) : samples_in_table(file);
    if (std::ranges::none_of(samples.rows,
                             [](const SeriesSample& row) { return row.value.has_value(); })) {
        throw InputError(fmt::format("{}: holds no values; download it again", file.name));
    }
    sort_and_drop_repeats(file, samples);
    const Seconds step = step_of(file, samples);

    Series series{.source = samples.source, .warnings = samples.warnings};
    for (std::size_t i = 0; i < samples.rows.size(); ++i) {
        const SeriesSample& row = samples.rows[i];
        if (!row.value) continue;
        series.steps.push_back({interval_of(samples, i, step), *row.value,
                                row.is_forecast ? Rate::Basis::forecast : Rate::Basis::given});
    }
    const SeriesSample highest = std::ranges::max(samples.rows, {}, &SeriesSample::value);
    if (file.quantity == Quantity::intensity && highest.value > implausible_grams_per_kwh) {
        series.warnings.push_back(
            fmt::format("{}: {:.0f} g/kWh is more than any grid emits; check its unit",
                        place_of(file, samples, highest), highest.value.value_or(0)));
    }
    if (file.quantity == Quantity::price && highest.value > implausible_usd_per_kwh) {
        series.warnings.push_back(
            fmt::format("{}: ${:g} a kWh is more than any market charges; check its unit",
                        place_of(file, samples, highest), highest.value.value_or(0)));
    }
    return series;
}

}  // namespace berth
