#include "analysis/pricing/series.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "record/folder/run_folder.hpp"

namespace berth::analysis {
namespace {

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

/// By how much a row may outlast its step: local days and months differ in length.
Seconds stretch_of(Seconds step) {
    if (step >= shortest_month - seconds_per_hour) {
        return 3 * seconds_per_day + 2 * seconds_per_hour;
    }
    return step >= seconds_per_day - seconds_per_hour ? 2 * seconds_per_hour : 0;
}

Interval interval_of(const SeriesFile& file, const Samples& samples, std::size_t i, Seconds step) {
    // Times that were rounded to the millisecond leave no gap.
    const std::vector<SeriesSample>& rows = samples.rows;
    const Seconds slack = 2e-3 + (rows[i].end || file.doubts.is_legacy() ? 0 : stretch_of(step));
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

void check_sizes(const SeriesFile& file, const Samples& samples, Series& series) {
    const bool is_price = file.quantity == Quantity::price;
    std::vector<double> values;
    values.reserve(series.steps.size());
    for (const Rate::Step& step : series.steps) values.push_back(step.value);
    if (samples.lacks_unit) {
        if (const auto reason = why_implausible(file.quantity, values)) {
            file.doubts.raise(samples.lacks_unit->before(fmt::format(
                "the values have no unit, and {}; state it in their heading, as in {}", *reason,
                is_price ? "price (USD/MWh), price (cents/kWh) or price (USD/kWh)"
                         : "intensity (kg/kWh), intensity (lb/MWh) or intensity (g/kWh)")));
        }
    } else if (std::ranges::max(values) > highest_plausible(file.quantity)) {
        const SeriesSample highest = std::ranges::max(samples.rows, {}, &SeriesSample::value);
        series.warnings.push_back(fmt::format(
            "{}: {:g} {} is unusually high, but is taken in the unit that the file states",
            place_of(file, samples, highest), highest.value.value_or(0),
            is_price ? "dollars a kWh" : "g/kWh"));
    }
}

std::string bytes_of(const std::vector<Rate::Step>& steps) {
    std::string bytes;
    for (const auto& [interval, value, basis] : steps) {
        const std::array numbers{interval.start, interval.end, value};
        bytes.append(reinterpret_cast<const char*>(numbers.data()), sizeof numbers);
        bytes += static_cast<char>(basis);
    }
    return bytes;
}

}  // namespace

std::string ask_for_a_zone(std::string_view text) {
    return fmt::format(
        "{}, which has no offset from UTC; name its zone with time_zone or --time-zone, as "
        "Europe/Berlin or UTC",
        in_quotes(text));
}

std::string checksum_of(std::string_view bytes) {
    return fmt::format("{:016x}", record::stable_hash(bytes));
}

Series read_series(const SeriesFile& file) {
    const bool is_json = trim(file.text).starts_with('{') || trim(file.text).starts_with('[');
    Samples samples = is_json ? samples_in_json(file) : samples_in_table(file);
    if (std::ranges::none_of(samples.rows,
                             [](const SeriesSample& row) { return row.value.has_value(); })) {
        throw InputError(fmt::format("{}: holds no values; download it again", file.name));
    }
    sort_and_drop_repeats(file, samples);
    const Seconds step = step_of(file, samples);

    Series series{.source = samples.source};
    for (std::size_t i = 0; i < samples.rows.size(); ++i) {
        const SeriesSample& row = samples.rows[i];
        if (!row.value) continue;
        series.steps.push_back({interval_of(file, samples, i, step), *row.value,
                                row.is_forecast ? Rate::Basis::forecast : Rate::Basis::given});
    }
    check_sizes(file, samples, series);
    series.checksum = checksum_of(bytes_of(series.steps));
    return series;
}

}  // namespace berth::analysis
