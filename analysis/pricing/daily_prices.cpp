#include "analysis/pricing/daily_prices.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/format.h>

#include "analysis/pricing/column_unit.hpp"
#include "analysis/pricing/heading_zone.hpp"
#include "base/errors.hpp"
#include "base/input/table.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

/// One a minute.
constexpr std::size_t most_bands = 1440;
constexpr std::size_t most_daily_steps = 2'000'000;

bool is_time_of_day(std::string_view cell) {
    return parse_time_of_day(cell).has_value();
}

/// False if that time has another price already.
bool add(DailyPrices& prices, Seconds from, double price) {
    return prices.bands.try_emplace(std::fmod(from, seconds_per_day), price).first->second == price;
}

/// Where rows give their ends too, each must end where another starts.
void require_no_gap(const Table& table, std::size_t ends, const std::map<Seconds, double>& prices) {
    for (const Table::Row& row : table.rows()) {
        const auto start = parse_time_of_day(*std::ranges::find_if(row.cells, is_time_of_day));
        const auto next = prices.upper_bound(std::fmod(start.value_or(0), seconds_per_day));
        const Seconds expected = (next == prices.end() ? prices.begin() : next)->first;
        if (std::fmod(parse_time_of_day(row.cells[ends]).value_or(-1), seconds_per_day) !=
            expected) {
            table.reject(row, ends,
                         "which leaves a gap or an overlap; end it where the next starts");
        }
    }
}

/// A table's columns, by its first row.
struct DailyColumns {
    std::vector<std::size_t> times;
    std::vector<std::size_t> others;
};

DailyColumns daily_columns_of(const Table& table, const Doubts& doubts) {
    const std::vector<std::string>& first = table.rows().front().cells;
    const std::array notes{find_unit_column(table, Quantity::price, doubts),
                           table.find_column("currency"), find_zone_column(table)};
    DailyColumns columns;
    for (std::size_t i = 0; i < first.size(); ++i) {
        if (first[i].empty() || std::ranges::count(notes, std::optional(i)) > 0) continue;
        (is_time_of_day(first[i]) ? columns.times : columns.others).push_back(i);
    }
    return columns;
}

std::optional<TimeZone> zone_of_column(const Table& table, std::string_view text,
                                       std::size_t column) try {
    return stated_zone(table, text, table.header().cells[column]);
} catch (const InputError& error) {
    table.where(table.header()).reject(error.what());
}

}  // namespace

bool DailyPrices::is_flat() const {
    return std::ranges::all_of(
        bands, [&](const auto& band) { return band.second == bands.begin()->second; });
}

DailyPrices parse_daily_prices(std::string_view text, const Doubts& doubts) {
    if (std::ranges::count(text, ',') >= static_cast<std::ptrdiff_t>(most_bands)) {
        throw InputError(fmt::format("it is past the limit of {} prices a day", most_bands));
    }
    DailyPrices prices;
    std::vector<double> bare;
    for (const std::string_view band : split(text, ",")) {
        const std::size_t equals = std::min(band.find('='), band.size() - 1);
        const auto from = parse_time_of_day(band.substr(0, equals));
        const auto price = parse_price(band.substr(equals + 1));
        if (!from || !price || !add(prices, *from, price->usd_per_kwh)) {
            throw InputError(fmt::format(
                "{} is not a new time of day with its price; write them as 07:00=0.20,22:00=0.08",
                in_quotes(band)));
        }
        if (!price->has_unit) bare.push_back(price->usd_per_kwh);
    }
    if (const auto reason = why_implausible(Quantity::price, bare)) {
        doubts.raise(fmt::format(
            "the prices have no unit, and {}; give each one, as in 07:00=20cents/kWh", *reason));
    }
    return prices;
}

std::optional<DailyPrices> daily_prices_in_table(const std::string& file, std::string_view text,
                                                 const Doubts& doubts) {
    const auto is_time = [](std::string_view cell) {
        return is_time_of_day(cell) || parse_timestamp(cell);
    };
    if (!Table::has_rows_with(text, is_time_of_day)) return std::nullopt;
    const Table table = Table::above_rows_with(file, text, is_time, doubts.provenance());
    const auto is_date = [](std::string_view cell) { return parse_timestamp(cell).has_value(); };
    if (std::ranges::any_of(table.rows().front().cells, is_date)) return std::nullopt;
    table.require_at_most(most_bands, "prices a day");

    const auto [times, others] = daily_columns_of(table, doubts);
    const Where header = table.where(table.header());
    if (times.empty() || others.size() != 1) {
        header.reject(
            "the prices' column is unknown; give a column of times, such as 07:00 or "
            "2024-03-28T07:00Z, and one headed usd_per_kwh");
    }
    const std::size_t column = others.front();
    const ColumnUnit unit =
        doubts.is_legacy()
            ? ColumnUnit(unit_in_heading(table.header().cells[column], Quantity::price)
                             .value_or(HeadingUnit{}))
            : ColumnUnit(table, text, column, Quantity::price, doubts);

    DailyPrices prices;
    if (!doubts.is_legacy()) prices.zone = zone_of_column(table, text, times.front());
    std::vector<double> values;
    for (const Table::Row& row : table.rows()) {
        const auto from = parse_time_of_day(row.cells[times.front()]);
        if (!from) table.reject(row, times.front(), "but must be a time of day, such as 07:00");
        values.push_back(unit.size_in(table, row) * table.number(row, column));
        if (!add(prices, *from, values.back())) {
            table.reject(row, times.front(), "which has another price already; remove one");
        }
    }
    if (times.size() > 1) require_no_gap(table, times[1], prices.bands);
    if (const auto reason = why_implausible(Quantity::price, values); reason && !unit.is_stated()) {
        doubts.raise(header.before(
            fmt::format("the prices have no unit, and {}; state it in their heading, as in price "
                        "(cents/kWh), price (USD/MWh) or price (USD/kWh)",
                        *reason)));
    }
    return prices;
}

std::vector<Rate::Step> day_after_day(const DailyPrices& prices, const TimeZone& zone,
                                      const Interval& span) {
    const std::map<Seconds, double>& bands = prices.bands;
    std::vector<Rate::Step> steps;
    for (const auto& [interval, offset] : zone.eras()) {
        const Interval era = interval.within({std::floor(span.start), span.end + 1});
        Time time = era.start;
        while (time < era.end) {
            if (steps.size() == most_daily_steps) {
                throw InputError(fmt::format(
                    "prices by time of day would change more than {} times; give fewer of them",
                    most_daily_steps));
            }
            const Time midnight =
                std::floor((time + offset) / seconds_per_day) * seconds_per_day - offset;
            const auto next = bands.upper_bound(time - midnight);
            const Seconds until =
                next == bands.end() ? seconds_per_day + bands.begin()->first : next->first;
            steps.push_back({{time, std::min(era.end, midnight + until)},
                             std::prev(next == bands.begin() ? bands.end() : next)->second});
            time = steps.back().interval.end;
        }
    }
    return steps;
}

}  // namespace berth::analysis
