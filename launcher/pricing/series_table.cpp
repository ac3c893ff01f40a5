// Series in CSV files. A publisher is told by its headings, and columns are found by name.
#include <algorithm>
#include <array>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "launcher/input/suggest.hpp"
#include "launcher/input/table.hpp"
#include "launcher/pricing/heading_unit.hpp"
#include "launcher/pricing/series.hpp"
#include "policies/accounting/footprint.hpp"
#include "runtime/base/errors.hpp"
#include "runtime/base/text.hpp"

namespace berth {
namespace {

/// Headings are given as parts of their plain form, with alternatives between bars.
struct Publisher {
    std::string_view name;
    std::string_view told_by;
    std::string_view time;
    std::string_view value;
    std::string_view basis;  ///< Unless the heading of the values says.
    double unit = 1;
    std::optional<Seconds> step;
    bool times_are_ends = false;
    std::string_view forecast;  ///< Stands in for a value that is empty or 0.
    std::string_view caveat;
};

constexpr std::string_view neso = "National Energy System Operator, Great Britain";

constexpr std::array publishers{
    Publisher{.name = "Electricity Maps",
              .told_by = "kwh (direct)|kwh (lca)|kwh (life cycle)",
              .time = "datetime (utc)",
              .value = "(lca)|(life cycle)|(direct)",
              .basis = "life-cycle, average"},
    Publisher{.name = neso,
              .told_by = "actual carbon intensity",
              .time = "datetime (utc)",
              .value = "actual carbon intensity",
              .basis = "direct, average",
              .step = 1800,
              .times_are_ends = true,
              .forecast = "forecast carbon intensity"},
    Publisher{.name = neso,
              .told_by = "zero_carbon|low_carbon",
              .time = "datetime",
              .value = "carbon_intensity",
              .basis = "direct, average",
              .step = 1800},
    Publisher{.name = "WattTime",
              .told_by = "point_time",
              .time = "point_time",
              .value = "value",
              .basis = "direct, marginal unless its signal was co2_aoer",
              .unit = grams_per_pound / 1000,
              .caveat = "it gives no unit, and is read in WattTime's lb/MWh"},
    Publisher{.name = "US Energy Information Administration",
              .told_by = "co2 emissions intensity for",
              .time = "utc time",
              .value = "intensity for consumed|intensity for generated",
              .basis = "direct, average",
              .unit = grams_per_pound,
              .step = seconds_per_hour,
              .times_are_ends = true},
};

bool mentions(std::string_view heading, std::string_view alternatives) {
    const std::string plain = plain_heading(heading);
    return std::ranges::any_of(split(alternatives, "|"), [&](std::string_view part) {
        return plain.find(part) != std::string::npos;
    });
}

/// In any order of day, month and year, so that one which is ambiguous is found, and then named.
bool looks_like_a_date(std::string_view cell) {
    const auto marks = std::ranges::count_if(cell, [](char mark) { return is_among(mark, "-/."); });
    return parse_timestamp(cell) ||
           (marks >= 2 && cell.find_first_of(",;\t") == std::string_view::npos &&
            is_among(cell.front(), "0123456789"));
}

/// As in "time (UTC+1)". Throws InputError for an offset that no place has.
std::optional<TimeZone> zone_in_heading(std::string_view heading) {
    std::string plain = plain_heading(heading);
    std::erase(plain, ' ');
    constexpr std::string_view minus = "−";
    if (const std::size_t at = plain.find(minus); at != std::string::npos) {
        plain.replace(at, minus.size(), "-");
    }
    const std::size_t name = std::min(plain.find("utc"), plain.find("gmt"));
    if (name == std::string::npos) return std::nullopt;
    std::string offset = plain.substr(name + 3);
    offset = offset.substr(0, offset.find_first_not_of("+-0123456789:"));
    if (offset.size() < 2) return TimeZone();
    if (offset.size() == 2 || offset[2] == ':') offset.insert(1, "0");
    return TimeZone(offset.size() == 3 ? offset + ":00" : offset);
}

class SeriesTable {
public:
    explicit SeriesTable(const SeriesFile& file)
        : file_(file), table_(Table::above_rows_with(file.name, file.text, looks_like_a_date)) {}

    Samples read() {
        const auto* publisher = std::ranges::find_if(publishers, [&](const Publisher& known) {
            return file_.quantity == Quantity::intensity && find(known.told_by) &&
                   find(known.time) && find(known.value);
        });
        if (publisher != publishers.end()) {
            choose_as(*publisher);
        } else {
            choose_times();
            choose_values();
        }
        const std::optional<std::size_t> zones = find("zone id");
        const std::string zone = zones ? chosen_zone(*zones) : "";
        if (!zone.empty()) samples_.source += ", zone " + on_one_line(zone);
        for (const Table::Row& row : table_.rows()) {
            if (!zones || row.cells[*zones] == zone) add(row);
        }
        return std::move(samples_);
    }

private:
    [[nodiscard]] const std::string& heading(std::size_t column) const {
        return table_.header().cells[column];
    }

    /// The earlier of the alternatives wins.
    [[nodiscard]] std::optional<std::size_t> find(std::string_view alternatives) const {
        for (const std::string_view part : split(alternatives, "|")) {
            for (std::size_t i = 0; i < table_.header().cells.size(); ++i) {
                if (mentions(heading(i), part)) return i;
            }
        }
        return std::nullopt;
    }

    [[noreturn]] void reject_header(std::string_view problem) const {
        table_.where(table_.header()).reject(problem);
    }

    [[nodiscard]] std::size_t asked_column(const std::string& words) const {
        const std::string part = plain_heading(words);
        const auto column = find(part == "life-cycle" || part == "lca" ? "lca|life" : part);
        if (!column) {
            reject_header(
                fmt::format("no heading has {} in it; change the carbon column to a part of one",
                            in_quotes(words)));
        }
        return *column;
    }

    void choose_as(const Publisher& publisher) {
        time_ = find(publisher.time).value_or(0);
        value_ = file_.column ? asked_column(*file_.column) : find(publisher.value).value_or(0);
        forecast_ = find(publisher.forecast);
        unit_ = publisher.unit;
        zone_ = TimeZone();
        samples_.source = fmt::format(
            "{}, {}", publisher.name,
            mentions(heading(value_), "(direct)") ? "direct, average" : publisher.basis);
        samples_.step = publisher.step;
        samples_.times_are_ends = publisher.times_are_ends;
        if (&publisher == publishers.data()) {
            // Only the yearly files lack this column.
            samples_.step_if_alone = find("data estimated") ? seconds_per_hour : seconds_per_year;
        }
        if (!publisher.caveat.empty()) warn(publisher.caveat);
    }

    void choose_times() {
        std::vector<std::size_t> dates;
        const std::vector<std::string>& first = table_.rows().front().cells;
        for (std::size_t i = 0; i < first.size(); ++i) {
            if (looks_like_a_date(first[i])) dates.push_back(i);
        }
        const auto is_end = [&](std::size_t i) {
            return std::ranges::any_of(split(plain_heading(heading(i)), " _-()"), [](auto word) {
                return word == "to" || word == "end" || word == "ending" || word == "until";
            });
        };
        // Starts before ends, and UTC before local time.
        time_ = std::ranges::min(dates, {}, [&](std::size_t i) {
            return std::pair(is_end(i), !mentions(heading(i), "utc"));
        });
        samples_.times_are_ends = is_end(time_);
        if (const auto end = std::ranges::find_if(dates, is_end);
            end != dates.end() && !samples_.times_are_ends) {
            end_ = *end;
        }
        for (std::size_t i = 0; i < first.size(); ++i) {
            if (std::ranges::count(dates, i) > 0 || (heading(i).empty() && first[i].empty())) {
                continue;
            }
            if (!clock_ && parse_time_of_day(first[i]) &&
                parse_timestamp(first[time_] + " 00:00")) {
                clock_ = i;
            } else {
                candidates_.push_back(i);
            }
        }
        try {
            zone_ = zone_in_heading(heading(time_) + (clock_ ? ";" + heading(*clock_) : ""));
        } catch (const InputError& error) {
            reject_header(error.what());
        }
        if (!zone_) zone_ = file_.time_zone;
    }

    /// Of the lines above the header, the last that speaks of a unit of energy.
    [[nodiscard]] std::optional<Table::Row> title_with_a_unit() const {
        std::optional<Table::Row> title;
        std::string_view rest = file_.text;
        for (std::size_t line = 1; line < table_.header().line; ++line) {
            const std::string_view text = rest.substr(0, rest.find('\n'));
            if (mentions(text, "kwh|mwh")) title = Table::Row{line, {std::string(trim(text))}};
            rest.remove_prefix(std::min(rest.size(), text.size() + 1));
        }
        return title;
    }

    void require_dollars() const {
        const auto column = table_.find_column("currency");
        for (const Table::Row& row : table_.rows()) {
            if (column && !mentions(row.cells[*column], "usd") && row.cells[*column] != "$") {
                table_.reject(row, *column, "but must be USD; convert the prices");
            }
        }
    }

    void choose_values() {
        const bool is_price = file_.quantity == Quantity::price;
        if (candidates_.size() > 1) {
            std::erase_if(candidates_, [&](std::size_t i) {
                return !mentions(heading(i), is_price ? "price|usd|$|cents|rate|value"
                                                      : "intensity|carbon|co2|moer|value");
            });
        }
        if (!file_.column && candidates_.size() != 1) {
            reject_header(fmt::format(
                "which column holds the values is not clear; {}",
                is_price ? "keep one, headed usd_per_kwh" : "name it with --carbon-column"));
        }
        value_ = file_.column ? asked_column(*file_.column) : candidates_.front();

        units_ = table_.find_column("unit units");
        if (is_price) require_dollars();
        HeadingUnit unit = unit_of(heading(value_), table_.header());
        if (const auto title = title_with_a_unit(); title && !unit.is_stated && !units_) {
            unit = unit_of(title->cells.front(), *title);
        }
        unit_ = unit.size;
        samples_.source = is_price ? "" : "whether direct or life-cycle is not stated";
        if (!unit.is_stated && !units_) {
            samples_.source += is_price ? "read as dollars a kWh" : "; read as g/kWh";
        }
    }

    [[nodiscard]] HeadingUnit unit_of(const std::string& text, const Table::Row& row) const {
        const auto unit = unit_in_heading(text, file_.quantity);
        if (unit && (unit->is_stated || &row == &table_.header())) return *unit;
        table_.where(row).reject(fmt::format("the unit in {} is unknown; use {}", in_quotes(text),
                                             file_.quantity == Quantity::price
                                                 ? "USD or cents, per kWh or MWh"
                                                 : "g, kg, t or lb, per kWh or MWh"));
    }

    [[nodiscard]] std::string chosen_zone(std::size_t column) const {
        std::set<std::string_view> zones;
        for (const Table::Row& row : table_.rows()) zones.insert(row.cells[column]);
        if (zones.size() == 1 && !file_.grid_zone) return std::string(*zones.begin());
        for (const std::string_view zone : zones) {
            if (file_.grid_zone && lower_case(zone) == lower_case(*file_.grid_zone)) {
                return std::string(zone);
            }
        }
        reject_header(on_one_line(fmt::format("its zones are {}; choose one with --carbon-zone",
                                              fmt::join(zones, ", "))));
    }

    Time time_in(const Table::Row& row, std::size_t column) {
        std::string cell = row.cells[column];
        if (clock_ && column == time_) {
            cell += (row.cells[*clock_].find(':') == 1 ? " 0" : " ") + row.cells[*clock_];
        }
        if (const auto stamp = parse_timestamp(cell); stamp && !stamp->offset && !zone_) {
            warn("its times give no offset, and are read as UTC; --time-zone names another zone");
            zone_ = TimeZone();
        }
        try {
            return zone_ ? instant_of(cell, *zone_) : instant_of(cell, {});
        } catch (const InputError& error) {
            table_.where(row).reject(
                fmt::format("{} is {}", printable(heading(column)), error.what()));
        }
    }

    [[nodiscard]] std::optional<double> value_in(const Table::Row& row, std::size_t column) const {
        if (row.cells[column].empty()) return std::nullopt;
        // Markets do pay for power to be taken.
        const double value = file_.quantity == Quantity::price ? table_.number(row, column)
                                                               : table_.amount(row, column);
        return value * (units_ ? unit_of(row.cells[*units_], row).size : unit_);
    }

    void add(const Table::Row& row) {
        SeriesSample sample{time_in(row, time_), value_in(row, value_), row.line};
        if (end_) sample.end = time_in(row, *end_);
        if (end_ && sample.end <= sample.time) {
            table_.reject(row, *end_, "but must be after the start");
        }
        if (forecast_ && sample.value.value_or(0) == 0) {
            sample.value = value_in(row, *forecast_);
            sample.is_forecast = true;
        }
        samples_.rows.push_back(sample);
    }

    void warn(std::string_view caveat) {
        samples_.warnings.push_back(fmt::format("{}: {}", file_.name, caveat));
    }

    const SeriesFile& file_;
    Table table_;
    Samples samples_;
    std::vector<std::size_t> candidates_;
    std::size_t time_ = 0;
    std::size_t value_ = 0;
    std::optional<std::size_t> clock_;  ///< The time of day, if `time_` has only the date.
    std::optional<std::size_t> end_;
    std::optional<std::size_t> forecast_;
    std::optional<std::size_t> units_;
    double unit_ = 1;
    std::optional<TimeZone> zone_;
};

}  // namespace

Samples samples_in_table(const SeriesFile& file) {
    return SeriesTable(file).read();
}

}  // namespace berth
