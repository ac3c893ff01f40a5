#include "launcher/config/trial_table_file.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include <fmt/format.h>

#include "base/input/table.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "policies/core/statistics.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t most_table_trials = 200'000;
constexpr std::size_t most_table_parameters = 100;
constexpr std::size_t most_table_choices = 200;

double loss_in(const Table& table, const Table::Row& row, std::size_t column) {
    const std::string& cell = row.cells[column];
    const bool has_failed = cell.empty() || !std::isfinite(to_double(cell).value_or(0));
    return has_failed ? unlimited : table.number(row, column);
}

/// Adds nothing for a column that never changes.
void add_parameter(const Table& table, std::size_t column, std::optional<bool> is_logarithmic,
                   TrialTable& trials) {
    const std::string& name = table.header().cells[column];
    std::set<std::string> distinct;
    for (const Table::Row& row : table.rows()) distinct.insert(row.cells[column]);
    if (distinct.size() < 2) return;

    // A stray word among many numbers is a fault, as of a row of totals, and not a category.
    constexpr std::ptrdiff_t most_numbers_among_choices = 10;
    const auto numbers = std::ranges::count_if(distinct, [](const std::string& cell) {
        return !cell.empty() && is_among(cell.front(), "0123456789+-.");
    });
    const bool has_words = numbers < std::ssize(distinct) && numbers <= most_numbers_among_choices;
    if (trials.space.size() == most_table_parameters ||
        (has_words && distinct.size() > most_table_choices)) {
        table.where(table.header())
            .reject(fmt::format("{} takes the table past the limit of {} parameters, or of {} "
                                "choices in one; remove a column of names or notes",
                                in_quotes(name), most_table_parameters, most_table_choices));
    }
    std::vector<double> values;
    for (const Table::Row& row : table.rows()) {
        values.push_back(has_words ? static_cast<double>(std::distance(
                                         distinct.begin(), distinct.find(row.cells[column])))
                                   : table.number(row, column));
    }
    const auto [low, high] = std::ranges::minmax(values);
    if (low == high) return;
    if (is_logarithmic == true && (has_words || low <= 0)) {
        table.where(table.header())
            .reject(fmt::format("{} is not always above 0; take it out of --log", in_quotes(name)));
    }
    const double middle = median(values);
    const bool looks_logarithmic = low > 0 && std::abs(middle - std::sqrt(low * high)) <
                                                  std::abs(middle - std::midpoint(low, high));
    const Parameter& parameter = trials.space.parameters.emplace_back(
        has_words ? Parameter::among(name, {distinct.begin(), distinct.end()})
                  : Parameter{name, low, high, is_logarithmic.value_or(looks_logarithmic)});
    for (std::size_t i = 0; i < values.size(); ++i) {
        trials.rows[i].point.push_back(parameter.coordinate_of(values[i]));
    }
}

}  // namespace

TrialTable read_trial_table(const std::filesystem::path& path,
                            const std::optional<std::string>& logarithmic) {
    const Table table(path, read_file_or_pipe(path, "a table of trials"), "loss loss_1");
    table.require_at_most(most_table_trials, "trials");
    table.reject_summary("sum mean average");
    std::vector<std::size_t> losses;
    while (const auto next = table.find_column(fmt::format("loss_{}", losses.size() + 1))) {
        losses.push_back(*next);
    }
    if (losses.empty()) losses.push_back(table.column("loss"));
    const std::optional<std::size_t> cost = table.find_column("cost");

    TrialTable trials;
    for (const Table::Row& row : table.rows()) {
        TrialTable::Row& trial = trials.rows.emplace_back();
        if (cost) trial.cost = table.amount(row, *cost);
        if (trial.cost <= 0) table.reject(row, cost.value_or(0), "but must be above 0");
        for (const std::size_t column : losses) trial.losses.push_back(loss_in(table, row, column));
    }
    std::set<std::size_t> on_a_log_scale;
    const std::string names = logarithmic.value_or("");
    for (const std::string_view name : split(names, ",")) {
        on_a_log_scale.insert(table.column(Table::plain_name(name)));
    }
    const std::set<std::size_t> with_losses(losses.begin(), losses.end());
    for (std::size_t column = 0; column < table.header().cells.size(); ++column) {
        const std::string name = Table::plain_name(table.header().cells[column]);
        if (with_losses.contains(column) ||
            std::ranges::count(split("id cost loss test_loss"), name) > 0) {
            continue;
        }
        add_parameter(table, column,
                      logarithmic ? std::optional(on_a_log_scale.contains(column)) : std::nullopt,
                      trials);
    }
    if (trials.loss_scale() <= 0) {
        table.where(table.header())
            .reject(
                "half of the losses or more are the least one, or none is a number, so regret has "
                "no scale; use another table");
    }
    return trials;
}

}  // namespace berth::launcher
