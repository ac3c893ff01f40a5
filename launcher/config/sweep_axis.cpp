#include "launcher/config/sweep_axis.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <memory>
#include <set>
#include <unordered_set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "base/input/stray_rows.hpp"
#include "base/input/table.hpp"
#include "base/text.hpp"
#include "launcher/config/job_tally.hpp"
#include "launcher/config/parameter_values.hpp"
#include "runtime/jobs/job_spec.hpp"

namespace berth::launcher {
namespace {

void require_parameter_name(const std::string& name, const Where& where) {
    if (!runtime::is_parameter_name(name)) {
        where.reject(
            fmt::format("{} cannot name a sweep's values; use letters, digits, _ and dots, and "
                        "start with a letter",
                        in_quotes(name)));
    }
    if (std::ranges::count(runtime::standard_placeholders, name) > 0) {
        where.reject(fmt::format(
            "{} is a placeholder that berth fills in; give the sweep's values another name", name));
    }
}

double bytes_of(std::string_view parameter, std::string_view value) {
    return static_cast<double>(parameter.size() + value.size() + 2);
}

struct Range {
    double start = 0;
    double end = 0;
    double step = 1;
    bool includes_end = false;
};

/// Slurm's ranges include their end, and Hydra's do not. Each spelling says which it is.
Range read_range(const Setting& table) {
    constexpr double any = std::numeric_limits<double>::lowest();
    table.allow_only({"from", "to", "step", "range"}, "a range");
    const auto as_python = table.find("range");
    const std::vector<Setting> numbers = as_python ? as_python->items() : std::vector<Setting>{};
    if (table.entries().size() == 1 && !numbers.empty() && numbers.size() <= 3) {
        if (numbers.size() == 1) return {.end = numbers[0].number(any)};
        return {numbers[0].number(any), numbers[1].number(any),
                numbers.size() > 2 ? numbers[2].number(any) : 1};
    }
    const auto from = table.find("from");
    const auto to = table.find("to");
    if (as_python || !from || !to) {
        table.reject(
            "is not a range; write { from = 1, to = 9, step = 2 }, which includes its end, or "
            "Python's { range = [1, 10, 2] }, which does not");
    }
    const auto step = table.find("step");
    return {from->number(any), to->number(any), step ? step->number(any) : 1, true};
}

/// The fewest decimal places in which all of the range's numbers are exact.
int decimal_places(const Range& range, const Setting& table) {
    constexpr int most_digits = 15;
    for (int places = 0; places <= most_digits; ++places) {
        const double scale = std::pow(10.0, places);
        const auto is_exact = [&](double number) {
            return std::abs(number * scale) < std::pow(10.0, most_digits) &&
                   std::round(number * scale) / scale == number;
        };
        if (is_exact(range.start) && is_exact(range.end) && is_exact(range.step)) return places;
    }
    table.reject(fmt::format("has numbers of more than {} digits; list its values", most_digits));
}

/// A range counts in units of the last decimal place, so that three steps of 0.1 make 0.3.
Axis range_axis(const Setting& table) {
    const Range range = read_range(table);
    if (range.step == 0) table.reject("has a step of 0, and so no end; give it another");
    const int places = decimal_places(range, table);
    const double scale = std::pow(10.0, places);
    const long long start = std::llround(range.start * scale);
    const long long step = std::llround(range.step * scale);
    const long long reach = (std::llround(range.end * scale) - start) * (step < 0 ? -1 : 1) -
                            (range.includes_end ? 0 : 1);
    if (reach < 0) table.reject("is a range with no values; check its ends and its step's sign");

    const auto point = [=](std::size_t index) {
        const long long units = start + static_cast<long long>(index) * step;
        std::string text = fmt::format("{:.{}f}", static_cast<double>(units) / scale, places);
        // A value is spelt the same whatever the step, which may be edited before a resume.
        if (places > 0) text.erase(text.find_last_not_of('0') + 1);
        if (text.ends_with('.')) text.pop_back();
        return SweepPoint{text};
    };
    const auto last = static_cast<std::size_t>(reach / std::abs(step));
    const double longest =
        std::max(bytes_of(table.key(), point(0)[0]), bytes_of(table.key(), point(last)[0]));
    const auto count = static_cast<double>(last + 1);
    return {{table.key()}, {count, count * longest}, point};
}

struct SweptColumn {
    std::size_t number = 0;
    std::string parameter;
};

/// The columns that the job uses, so that a column of notes is no part of a member's name; or, if
/// it uses none, those with plain names, or failing that with dotted ones.
std::vector<SweptColumn> columns_of(const Table& table,
                                    const std::vector<std::string>& placeholders) {
    std::vector<SweptColumn> used;
    std::vector<SweptColumn> unused;
    std::vector<SweptColumn> dotted;
    const std::vector<std::string>& headings = table.header().cells;
    const std::set<std::string_view> as_written(headings.begin(), headings.end());
    std::map<std::string, std::string> by_plain_name;
    for (const std::string& name : placeholders) {
        if (!as_written.contains(name)) by_plain_name.try_emplace(Table::plain_name(name), name);
    }
    for (std::size_t number = 0; number < headings.size(); ++number) {
        const std::string& heading = headings[number];
        const auto alike = by_plain_name.find(Table::plain_name(heading));
        if (std::ranges::binary_search(placeholders, heading)) {
            used.push_back({number, heading});
        } else if (alike != by_plain_name.end()) {
            used.push_back({number, alike->second});
        } else if (runtime::is_identifier(heading)) {
            unused.push_back({number, heading});
        } else if (runtime::is_parameter_name(heading)) {
            dotted.push_back({number, heading});
        }
    }
    if (!used.empty()) return used;
    return unused.empty() ? dotted : unused;
}

}  // namespace

void ListedPoints::add(const SweepPoint& point, std::size_t line) {
    for (const std::string& value : point) text_.append(value) += '\0';
    starts_.push_back(text_.size());
    lines_.push_back(line);
}

std::string_view ListedPoints::text_of(std::size_t index) const {
    return std::string_view(text_).substr(starts_[index], starts_[index + 1] - starts_[index]);
}

SweepPoint ListedPoints::point_at(std::size_t index) const {
    SweepPoint point;
    for (std::string_view rest = text_of(index); !rest.empty();) {
        rest.remove_prefix(point.emplace_back(rest.substr(0, rest.find('\0'))).size() + 1);
    }
    return point;
}

Axis ListedPoints::as_axis(std::vector<std::string> parameters) && {
    std::unordered_set<std::string_view> seen(lines_.size());
    for (std::size_t i = 0; i < lines_.size(); ++i) {
        if (seen.insert(text_of(i)).second) continue;
        Where{file_, lines_[i]}.reject(fmt::format(
            "{} lists {} twice; remove one, or sweep a seed to repeat a job",
            fmt::join(parameters, ","), in_quotes(fmt::to_string(fmt::join(point_at(i), ",")))));
    }
    SweepSize size{static_cast<double>(lines_.size()), static_cast<double>(text_.size())};
    for (const std::string& parameter : parameters) {
        size.bytes += size.points * static_cast<double>(parameter.size() + 1);
    }
    return {std::move(parameters), size,
            [listed = std::make_shared<const ListedPoints>(std::move(*this))](std::size_t index) {
                return listed->point_at(index);
            }};
}

bool is_group_of_parameters(const Setting& table) {
    const std::vector<Setting> entries = table.entries();
    return std::ranges::none_of(entries, [&](const Setting& entry) {
        if (entry.key() == "range") return entries.size() == 1 || table.is_in_braces();
        // Single values in braces are a range, if perhaps a misspelt one.
        return !entry.is_list() && !entry.is_table() &&
               (table.is_in_braces() || is_listed(entry.key(), "from to"));
    });
}

Axis read_values(const Setting& setting) {
    require_parameter_name(setting.key(), setting.where());
    if (setting.is_table()) return range_axis(setting);
    const std::vector<Setting> items = setting.items();
    if (items.empty()) setting.reject("has no values, so the sweep would have no jobs; list some");
    ListedPoints points(setting.where().file);
    for (const Setting& item : items) points.add({parameter_text(item)}, item.where().line);
    return std::move(points).as_axis({setting.key()});
}

Axis read_rows(const Setting& path, const std::filesystem::path& base,
               const std::vector<std::string>& placeholders) {
    std::string text;
    try {
        text = read_text_file(base / path.text(), "a CSV file with a row for each job");
    } catch (const InputError& error) {
        path.where().reject(printable(error.what()));
    }
    const Table table = Table::as_typed(printable(path.text()), text, placeholders);
    table.require_at_most(most_jobs, "jobs");

    std::vector<std::string> parameters;
    std::vector<std::size_t> columns;
    for (const auto& [number, parameter] : columns_of(table, placeholders)) {
        require_parameter_name(parameters.emplace_back(parameter), table.where(table.header()));
        columns.push_back(number);
    }
    if (columns.empty()) {
        table.where(table.header())
            .reject("there is no header; start with the parameters' names, between commas");
    }
    reject_stray_rows(table, columns);

    ListedPoints points(table.where(table.header()).file);
    for (const Table::Row& row : table.rows()) {
        SweepPoint point;
        for (const std::size_t column : columns) {
            table.require_clear_point(row, column);
            point.push_back(row.cells[column]);
        }
        points.add(point, row.line);
    }
    Axis axis = std::move(points).as_axis(std::move(parameters));
    axis.csv_bytes = static_cast<double>(text.size());
    return axis;
}

}  // namespace berth::launcher
