// Series in CSV files. A publisher is told by its headings, and columns are found by name.
#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/pricing/column_unit.hpp"
#include "analysis/pricing/heading_zone.hpp"
#include "analysis/pricing/series.hpp"
#include "base/errors.hpp"
#include "base/input/table.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "policies/accounting/footprint.hpp"

namespace berth::analysis {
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
    bool has_one_unit = true;
    bool is_always_utc = false;  ///< Though its heading does not say so.
};

constexpr std::string_view neso = "National Energy System Operator, Great Britain";

constexpr double watttimes_unit = grams_per_pound / 1000;

/// In dollars a MWh. A marginal rate passes this many pounds whenever a gas plant sets it.
constexpr double most_health_damage = 250;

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
              .step = 1800,
              .is_always_utc = true},
    Publisher{.name = "WattTime",
              .told_by = "point_time",
              .time = "point_time",
              .value = "value",
              .basis = "direct, marginal unless its signal was co2_aoer",
              .unit = watttimes_unit,
              .has_one_unit = false},
    Publisher{.name = "US Energy Information Administration",
              .told_by = "co2 emissions intensity for",
              .time = "utc time",
              .value = "intensity for consumed|intensity for generated",
              .basis = "direct, average",
              .unit = grams_per_pound,
              .step = seconds_per_hour,
              .times_are_ends = true},
};

/// In any order of day, month and year, so that one which is ambiguous is found, and then named.
bool looks_like_a_date(std::string_view cell) {
    const auto marks = std::ranges::count_if(cell, [](char mark) { return is_among(mark, "-/."); });
    return parse_timestamp(cell) ||
           (marks >= 2 && cell.find_first_of(",;\t") == std::string_view::npos &&
            is_among(cell.front(), "0123456789"));
}

bool is_forecast_heading(std::string_view heading) {
    return mentions(heading, "forecast|predict");
}

class SeriesTable {
public:
    explicit SeriesTable(const SeriesFile& file)
        : file_(file),
          table_(Table::above_rows_with(file.name, file.text, looks_like_a_date,
                                        file.doubts.provenance())) {}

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
        is_forecast_ =
            file_.quantity == Quantity::intensity && is_forecast_heading(heading(value_));
        for (const Table::Row& row : table_.rows()) {
            if (!zones || row.cells[*zones] == zone) add(row);
        }
        if (file_.quantity == Quantity::intensity) {
            require_a_co2_signal(publisher != publishers.end() && !publisher->has_one_unit);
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
        samples_.source = fmt::format(
            "{}, {}", publisher.name,
            mentions(heading(value_), "(direct)") ? "direct, average" : publisher.basis);
        samples_.step = publisher.step;
        samples_.times_are_ends = publisher.times_are_ends;
        if (&publisher == publishers.data()) {
            // Only the yearly files lack this column.
            samples_.step_if_alone = find("data estimated") ? seconds_per_hour : seconds_per_year;
        }
        if (file_.doubts.is_legacy()) {
            unit_ = ColumnUnit({publisher.unit, true});
            zone_ = TimeZone();
            return;
        }
        choose_unit({publisher.unit, publisher.has_one_unit});
        choose_zone();
        if (plain_heading(heading(time_)) == publisher.time && publisher.is_always_utc) {
            zone_ = TimeZone();
        }
    }

    void choose_unit(HeadingUnit assumed) {
        unit_ = ColumnUnit(table_, file_.text, value_, file_.quantity, file_.doubts, assumed);
        if (!unit_.is_stated()) samples_.lacks_unit = table_.where(table_.header());
    }

    void choose_zone() {
        const std::string words = heading(time_) + (clock_ ? ";" + heading(*clock_) : "");
        try {
            zone_ = file_.doubts.is_legacy() ? zone_in_heading(words)
                                             : stated_zone(table_, file_.text, words);
        } catch (const InputError& error) {
            reject_header(error.what());
        }
        if (!zone_) zone_ = file_.time_zone;
    }

    /// WattTime's client saves dollars of health damage under the same headings as CO2. Only the
    /// file's name tells which, unless columns were added.
    void require_a_co2_signal(bool is_watttimes) {
        std::string about = std::filesystem::path(file_.name).filename();
        for (const std::string& cell : table_.rows().front().cells) about += " " + cell;
        const Where header = table_.where(table_.header());
        if (mentions(about, "health_damage|health-damage|health damage")) {
            file_.doubts.raise(header.before(
                "this is WattTime's health damage, in dollars a MWh, and not CO2; download "
                "co2_moer or co2_aoer"));
            return;
        }
        if (!is_watttimes || !samples_.lacks_unit) return;
        samples_.source += "; read as lb/MWh";
        const double highest =
            std::ranges::max(samples_.rows, {}, &SeriesSample::value).value.value_or(0);
        if (mentions(about, "co2_moer|co2_aoer")) {
            samples_.lacks_unit.reset();
        } else if (highest > 0 && highest < most_health_damage * watttimes_unit) {
            file_.doubts.raise(header.before(
                "the values have no unit, and are low enough to be WattTime's health damage in "
                "dollars; if they are CO2, head them value (lb/MWh)"));
        }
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
            if (std::ranges::binary_search(dates, i) || (heading(i).empty() && first[i].empty())) {
                continue;
            }
            if (!clock_ && parse_time_of_day(first[i]) &&
                parse_timestamp(first[time_] + " 00:00")) {
                clock_ = i;
            } else {
                candidates_.push_back(i);
            }
        }
        choose_zone();
    }

    void choose_values() {
        const bool is_price = file_.quantity == Quantity::price;
        if (const auto units = find_unit_column(table_, file_.quantity, file_.doubts)) {
            std::erase(candidates_, *units);
        }
        if (const auto zones = find_zone_column(table_)) std::erase(candidates_, *zones);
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

        choose_unit({});
        samples_.source = is_price ? "" : "whether direct or life-cycle is not stated";
        if (samples_.lacks_unit) {
            samples_.source += is_price ? "read as dollars a kWh" : "; read as g/kWh";
        }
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
            file_.doubts.raise(table_.where(row).before(
                fmt::format("{} is {}", printable(heading(column)), ask_for_a_zone(cell))));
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
        return value * unit_.size_in(table_, row);
    }

    void add(const Table::Row& row) {
        const std::optional<double> value = value_in(row, value_);
        SeriesSample sample{time_in(row, time_), value, row.line, is_forecast_};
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

    const SeriesFile& file_;
    Table table_;
    Samples samples_;
    std::vector<std::size_t> candidates_;
    std::size_t time_ = 0;
    std::size_t value_ = 0;
    std::optional<std::size_t> clock_;  ///< The time of day, if `time_` has only the date.
    std::optional<std::size_t> end_;
    std::optional<std::size_t> forecast_;
    bool is_forecast_ = false;  ///< All the values are forecasts.
    ColumnUnit unit_;
    std::optional<TimeZone> zone_;
};

}  // namespace

Samples samples_in_table(const SeriesFile& file) {
    return SeriesTable(file).read();
}

}  // namespace berth::analysis
