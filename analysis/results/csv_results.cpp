#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/results/columns.hpp"
#include "analysis/results/formats.hpp"
#include "analysis/text/csv.hpp"
#include "policies/core/named.hpp"

namespace berth::analysis {
namespace {

std::string in_full(double value) {
    return std::isfinite(value) ? fmt::to_string(value) : "";
}

std::string between_spaces(const std::vector<std::string>& words) {
    return fmt::to_string(fmt::join(words, " "));
}

ResultColumns own_csv_columns() {
    return {
        {"n", [](const ResultRow& row) { return fmt::to_string(row.n); }},
        {"mean", [](const ResultRow& row) { return in_full(row.mean); }},
        {"sd", [](const ResultRow& row) { return in_full(row.sd); }},
        {"energy_kwh", [](const ResultRow& row) { return in_full(row.energy_kwh); }},
        {"energy_source",
         [](const ResultRow& row) { return std::string(name_of(row.energy_source)); }},
        {"rank", [](const ResultRow& row) { return row.rank > 0 ? fmt::to_string(row.rank) : ""; }},
        {"name", &ResultRow::name},
        {"runs", [](const ResultRow& row) { return between_spaces(row.runs()); }},
        {"code", [](const ResultRow& row) { return between_spaces(row.code); }},
        {"unfinished", [](const ResultRow& row) { return describe_counts(row.unfinished); }},
        {"left_out", [](const ResultRow& row) { return describe_counts(row.left_out); }}};
}

}  // namespace

std::string csv_results(const Results& results) {
    const ResultColumns own = own_csv_columns();
    ResultColumns columns = parameter_columns(results);
    // A parameter may well be named "n" or "rank".
    for (ResultColumn& column : columns) {
        if (std::ranges::count(own, column.heading, &ResultColumn::heading) > 0) {
            column.heading.insert(0, "parameters.");
        }
    }
    columns.insert(columns.end(), own.begin(), own.end());
    for (std::size_t i = 0; i < results.query.shown.size(); ++i) {
        columns.push_back({"metrics." + results.query.shown[i],
                           [i](const ResultRow& row) { return in_full(row.shown[i]); }});
    }

    std::vector<std::string> cells;
    for (const ResultColumn& column : columns) cells.push_back(column.heading);
    std::string text = csv_line(cells);
    for (const ResultRow& row : results.rows) {
        std::ranges::transform(columns, cells.begin(),
                               [&](const ResultColumn& column) { return column.cell(row); });
        text += csv_line(cells);
    }
    return text;
}

}  // namespace berth::analysis
