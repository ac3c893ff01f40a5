#include "analysis/results/columns.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "policies/core/named.hpp"

namespace berth::analysis {
namespace {

constexpr std::size_t most_parameter_columns = 300;

bool any_row(const Results& results, const auto& holds) {
    return std::ranges::any_of(results.rows, holds) || std::ranges::any_of(results.unranked, holds);
}

std::string value_or_blank(double value) {
    return std::isnan(value) ? "" : metric_value(value);
}

/// To the mean's last decimal place, unless that would hide it.
std::string sd_of(const ResultRow& row) {
    if (std::isnan(row.sd)) return "";
    const std::string mean = metric_value(row.mean);
    const std::size_t point = mean.find('.');
    const int decimals = point == std::string::npos ? 0 : static_cast<int>(mean.size() - point - 1);
    const bool is_hidden = row.sd > 0 && row.sd < std::pow(10, -decimals);
    return is_among('e', mean) || is_hidden || row.mean == 0
               ? fmt::format("{:.2g}", row.sd)
               : fmt::format("{:.{}f}", row.sd, decimals);
}

std::string remark_on(const ResultRow& row) {
    std::string remark = describe_counts(row.unfinished);
    if (row.group.members.size() == 1) {
        for (const auto& counts : {row.unfinished, row.left_out}) {
            if (!counts.empty()) remark = counts.begin()->first;
        }
    } else if (!row.left_out.empty()) {
        remark += (remark.empty() ? "without " : "; without ") + describe_counts(row.left_out);
    }
    if (row.n == 0 && !std::isnan(row.so_far)) remark += ", at " + metric_value(row.so_far);
    return remark;
}

void add_labels(const Results& results, ResultColumns& columns) {
    if (results.query.goal) {
        columns.push_back(
            {"rank",
             [](const ResultRow& row) { return row.rank > 0 ? fmt::to_string(row.rank) : ""; },
             true});
    }
    if (results.has_many_runs) {
        columns.push_back({"run", [](const ResultRow& row) {
                               const std::vector<std::string> runs = row.runs();
                               return runs.size() > 2 ? counted(runs.size(), "run")
                                                      : fmt::to_string(fmt::join(runs, ", "));
                           }});
    }
    ResultColumns parameters = parameter_columns(results);
    for (auto& column : parameters) {
        const bool is_taken =
            (is_listed(column.heading, "n mean sd") && !results.query.over.empty()) ||
            is_listed(column.heading, "rank run job kWh energy code note");
        if (is_taken) column.heading.insert(0, "parameters.");
    }
    const std::string* first = nullptr;
    const bool has_many_names = any_row(results, [&](const ResultRow& row) {
        if (first == nullptr) first = &row.name();
        return row.name() != *first;
    });
    if (has_many_names || parameters.empty()) columns.push_back({"job", &ResultRow::name});
    columns.insert(columns.end(), parameters.begin(), parameters.end());
}

void add_values(const ResultsQuery& query, Medium medium, ResultColumns& columns) {
    const auto add = [&](std::string heading, auto cell) {
        columns.push_back({std::move(heading), cell, true});
    };
    const bool is_pooled = !query.over.empty();
    if (is_pooled) add("n", [](const ResultRow& row) { return fmt::to_string(row.n); });
    if (query.goal && is_pooled && medium == Medium::terminal) {
        add("mean", [](const ResultRow& row) { return value_or_blank(row.mean); });
        add("sd", sd_of);
    } else if (query.goal) {
        add(query.goal->metric, [](const ResultRow& row) {
            return value_or_blank(row.mean) +
                   (row.n > 1 ? std::string(plus_minus) + sd_of(row) : "");
        });
    }
    for (std::size_t i = 0; i < query.shown.size(); ++i) {
        add(query.shown[i], [i](const ResultRow& row) { return value_or_blank(row.shown[i]); });
    }
}

}  // namespace

ResultColumns parameter_columns(const Results& results) {
    std::set<std::string_view> names;
    const bool are_too_many = any_row(results, [&](const ResultRow& row) {
        for (const auto& [name, value] : row.group.parameters) names.insert(name);
        return names.size() > most_parameter_columns;
    });
    if (are_too_many) {
        return {{"parameters", [](const ResultRow& row) {
                     std::string text;
                     for (const auto& [name, value] : row.group.parameters) {
                         text += fmt::format("{}{}={}", text.empty() ? "" : ",", name, value);
                     }
                     return text;
                 }}};
    }
    ResultColumns columns;
    for (const std::string_view name : names) {
        columns.push_back({std::string(name), [name = std::string(name)](const ResultRow& row) {
                               const auto found = row.group.parameters.find(name);
                               return found == row.group.parameters.end() ? "" : found->second;
                           }});
    }
    return columns;
}

ResultColumns columns_to_read(const Results& results, Medium medium) {
    ResultColumns columns;
    add_labels(results, columns);
    add_values(results.query, medium, columns);
    columns.push_back({"kWh", [](const ResultRow& row) { return rounded(row.energy_kwh); }, true});
    columns.push_back(
        {"energy", [](const ResultRow& row) { return std::string(name_of(row.energy_source)); }});
    if (results.has_mixed_code) {
        columns.push_back({"code", [](const ResultRow& row) {
                               return row.code.size() > 2
                                          ? counted(row.code.size(), "version")
                                          : fmt::to_string(fmt::join(row.code, ", "));
                           }});
    }
    const auto needs_remark = [](const ResultRow& row) {
        return !row.left_out.empty() || !row.unfinished.empty();
    };
    if (medium == Medium::terminal ? any_row(results, needs_remark)
                                   : std::ranges::any_of(results.rows, needs_remark)) {
        columns.push_back({"note", remark_on});
    }
    return columns;
}

std::string caption_of(const Results& results) {
    const ResultsQuery& query = results.query;
    const std::string over = fmt::to_string(fmt::join(query.over, " and "));
    if (!query.goal) {
        return on_one_line(fmt::format("Each job's last values{}.",
                                       over.empty() ? "" : ", as means over " + over));
    }
    const std::string value =
        results.is_decided_by_study
            ? "each trial's result"
            : fmt::format("each job's {} value", name_of(query.taken.value_or(ValueTaken::last)));
    return on_one_line(fmt::format("Ranked by {}, {} first: {}{}.", query.goal->metric,
                                   query.goal->maximizes ? "highest" : "lowest", value,
                                   over.empty() ? "" : ", with the mean and sd over " + over));
}

}  // namespace berth::analysis
