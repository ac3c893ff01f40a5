#include "launcher/pricing/daily_prices.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "launcher/input/suggest.hpp"
#include "launcher/input/table.hpp"
#include "launcher/pricing/heading_unit.hpp"
#include "runtime/base/errors.hpp"
#include "runtime/base/text.hpp"

namespace berth {
namespace {

bool is_time_of_day(std::string_view cell) {
    return parse_time_of_day(cell).has_value();
}

/// False if that time has another price already.
bool add(DailyPrices& prices, Seconds from, double price) {
    return prices.try_emplace(std::fmod(from, seconds_per_day), price).first->second == price;
}

/// Where rows give their ends too, each must end where another starts.
void require_no_gap(const Table& table, std::size_t ends, const DailyPrices& prices) {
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

}  // namespace

DailyPrices parse_daily_prices(std::string_view text) {
    DailyPrices prices;
    for (const std::string_view band : split(text, ",")) {
        const std::size_t equals = std::min(band.find('='), band.size() - 1);
        const auto from = parse_time_of_day(band.substr(0, equals));
        const auto price = to_double(trim(band.substr(equals + 1)));
        if (!from || !price || !std::isfinite(*price) || !add(prices, *from, *price)) {
            throw InputError(fmt::format(
                "{} is not a new time of day with its price; write them as 07:00=0.20,22:00=0.08",
                in_quotes(band)));
        }
    }
    return prices;
}

std::optional<DailyPrices> daily_prices_in_table(const std::string& file, std::string_view text) {
    const auto is_time = [](std::string_view cell) {
        return is_time_of_day(cell) || parse_timestamp(cell);
    };
    if (!Table::has_rows_with(text, is_time_of_day)) return std::nullopt;
    const Table table = Table::above_rows_with(file, text, is_time);
    const std::vector<std::string>& first = table.rows().front().cells;
    std::vector<std::size_t> times;
    std::vector<std::size_t> others;
    for (std::size_t i = 0; i < first.size(); ++i) {
        if (!first[i].empty()) (is_time_of_day(first[i]) ? times : others).push_back(i);
    }
    const auto unit = others.size() == 1
                          ? unit_in_heading(table.header().cells[others.front()], Quantity::price)
                          : std::nullopt;
    if (times.empty() || !unit) {
        table.where(table.header())
            .reject(
                "the prices' column or unit is unknown; give a column of times, such as 07:00 or "
                "2024-03-28T07:00Z, and one headed usd_per_kwh");
    }

    DailyPrices prices;
    for (const Table::Row& row : table.rows()) {
        const auto from = parse_time_of_day(row.cells[times.front()]);
        if (!from) table.reject(row, times.front(), "but must be a time of day, such as 07:00");
        if (!add(prices, *from, unit->size * table.number(row, others.front()))) {
            table.reject(row, times.front(), "which has another price already; remove one");
        }
    }
    if (times.size() > 1) require_no_gap(table, times[1], prices);
    return prices;
}

std::vector<Rate::Step> day_after_day(const DailyPrices& prices, const TimeZone& zone,
                                      const Interval& span) {
    std::vector<Rate::Step> steps;
    for (const auto& [interval, offset] : zone.eras()) {
        const Interval era = interval.within({std::floor(span.start), span.end + 1});
        Time time = era.start;
        while (time < era.end) {
            const Time midnight =
                std::floor((time + offset) / seconds_per_day) * seconds_per_day - offset;
            const auto next = prices.upper_bound(time - midnight);
            const Seconds until =
                next == prices.end() ? seconds_per_day + prices.begin()->first : next->first;
            steps.push_back({{time, std::min(era.end, midnight + until)},
                             std::prev(next == prices.begin() ? prices.end() : next)->second});
            time = steps.back().interval.end;
        }
    }
    return steps;
}

}  // namespace berth
