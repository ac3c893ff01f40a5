#include "base/input/stray_rows.hpp"

#include <algorithm>
#include <cmath>

#include "base/suggest.hpp"
#include "base/text.hpp"

namespace berth::inline base {
namespace {

std::optional<double> finite_number_in(std::string_view cell) {
    const std::optional<double> number = number_with_either_mark(cell);
    return number && std::isfinite(*number) ? number : std::nullopt;
}

bool is_word(std::string_view cell) {
    return !cell.empty() && !finite_number_in(cell);
}

bool is_unit(std::string_view cell) {
    static const Words units = split(
        "% s ms us sec secs seconds min mins minutes h hours days b kb mb gb kib mib gib bytes "
        "unit units count epochs steps samples tokens float int integer");
    const bool is_bracketed = cell.size() > 2 && is_among(cell.front(), "([") &&
                              is_among(cell.back(), ")]") && !is_among(',', cell) &&
                              is_word(cell.substr(1, cell.size() - 2));
    return is_bracketed || is_listed(lower_case(cell), units);
}

/// Whether `cell` is a word that programs take in place of a number.
bool is_special_value(std::string_view cell) {
    static const Words values = split(
        "none null nil default auto true false yes no on off all full max best last random inf "
        "-inf infinity nan na n/a - sqrt log2 scale");
    return is_listed(lower_case(cell), values);
}

enum class Label : std::uint8_t { none, statistic, total };

/// "mean" and "sum" are also values of such parameters as `reduction`.
Label label_in(std::string_view cell) {
    static const Words totals = split("total totals subtotal sub-total totale gesamt summe");
    static const Words statistics = split("sum mean average avg median");
    if (cell.empty() || is_among(cell.front(), "0123456789")) return Label::none;
    if (cell.ends_with(':')) cell.remove_suffix(1);
    const std::string_view first = cell.substr(0, cell.find(' '));
    const std::string_view last = cell.substr(cell.rfind(' ') + 1);
    const bool is_short = first.size() + last.size() + 1 >= cell.size();
    if (is_short && (is_listed(lower_case(first), totals) || is_listed(lower_case(last), totals))) {
        return Label::total;
    }
    return is_listed(lower_case(cell), statistics) ? Label::statistic : Label::none;
}

/// What a column holds in some rows.
struct ColumnTally {
    std::size_t numbers = 0;
    std::size_t words = 0;
    std::size_t gaps = 0;
    double sum = 0;
    double first = 0;
    bool varies = false;

    void add(std::string_view cell) {
        const std::optional<double> number = finite_number_in(cell);
        if (!number) {
            ++(cell.empty() ? gaps : words);
            return;
        }
        if (numbers++ == 0) first = *number;
        varies = varies || *number != first;
        sum += *number;
    }

    [[nodiscard]] bool is_numeric() const { return numbers > 0 && words == 0; }

    [[nodiscard]] bool has_sum(std::string_view cell) const {
        return numbers > 1 && sum != 0 && is_near(cell, sum);
    }

    [[nodiscard]] bool has_mean(std::string_view cell) const {
        return varies && is_near(cell, sum / static_cast<double>(numbers));
    }

    /// A spreadsheet saves what it shows, which is rounded.
    [[nodiscard]] static bool is_near(std::string_view cell, double value) {
        const std::optional<double> number = finite_number_in(cell);
        return number && std::abs(*number - value) <= 2e-3 * std::abs(value);
    }
};

/// Compares the first row, the last, and any with a label with the others.
class StrayRows {
public:
    StrayRows(const Table& table, const std::vector<std::size_t>& used)
        : table_(&table), used_(&used), body_(table.header().cells.size()) {
        const std::vector<Table::Row>& rows = table.rows();
        for (const Table::Row& row : rows) {
            const bool is_labelled = label_of(row) != Label::none;
            if (is_labelled) labelled_.push_back(&row);
            if (is_labelled || &row == &rows.front() || &row == &rows.back()) continue;
            add_to(body_, row);
        }
    }

    void check() const {
        const Table::Row& first = table_->rows().front();
        const Table::Row& last = table_->rows().back();
        if (&first == &last) return;
        if (gives_units(first, body_with({&last}))) {
            table_->where(first).reject(
                "this row seems to give units, and would run as a job; remove it, or start it with "
                "\"# \". If it is a job, move it further down");
        }
        const Tallies all = body_with({&first, &last});
        for (const Table::Row* row : labelled_) {
            if (is_labelled_summary(*row, all)) reject_as_summary(*row);
        }
        if (is_bare_summary(last, body_with({&first}))) reject_as_summary(last);
        for (const Table::Row& row : table_->rows()) require_numbers(row, all);
    }

private:
    using Tallies = std::vector<ColumnTally>;

    static void add_to(Tallies& tallies, const Table::Row& row) {
        for (std::size_t i = 0; i < tallies.size(); ++i) tallies[i].add(row.cells[i]);
    }

    [[nodiscard]] Tallies body_with(std::initializer_list<const Table::Row*> ends) const {
        Tallies tallies = body_;
        for (const Table::Row* row : ends) {
            if (label_of(*row) == Label::none) add_to(tallies, *row);
        }
        return tallies;
    }

    /// The label in the row's first word.
    [[nodiscard]] static Label label_of(const Table::Row& row) {
        const auto word = std::ranges::find_if(row.cells, is_word);
        return word == row.cells.end() ? Label::none : label_in(*word);
    }

    [[nodiscard]] static bool gives_units(const Table::Row& row, const Tallies& others) {
        bool has_number = false;
        bool has_odd_word = false;
        for (std::size_t i = 0; i < others.size(); ++i) {
            const std::string& cell = row.cells[i];
            if (!others[i].is_numeric() || cell.empty()) continue;
            if (is_unit(cell)) return true;
            has_number = has_number || !is_word(cell);
            has_odd_word =
                has_odd_word || (is_word(cell) && !is_special_value(cell) && !is_magnitude(cell));
        }
        const auto is_dash = [](const std::string& cell) { return cell.empty() || cell == "-"; };
        return (has_odd_word && !has_number) || std::ranges::all_of(row.cells, is_dash);
    }

    /// "1k" and "64,32" are magnitudes, but "1/s" is a unit.
    [[nodiscard]] static bool is_magnitude(std::string_view cell) {
        return is_among(cell.front(), "0123456789") && !is_among('/', cell);
    }

    [[nodiscard]] bool is_labelled_summary(const Table::Row& row, const Tallies& others) const {
        const bool is_total = label_of(row) == Label::total;
        const bool is_last = &row == &table_->rows().back();
        const std::string start = lower_case(
            *std::ranges::find_if(row.cells, [](const auto& cell) { return !cell.empty(); }));
        if (label_in(start) == Label::total &&
            (is_last || start.starts_with("sub") || start.ends_with(" total"))) {
            return true;
        }
        for (std::size_t i = 0; i < others.size(); ++i) {
            const std::string& cell = row.cells[i];
            const ColumnTally& column = others[i];
            const bool is_only_gap = cell.empty() && column.gaps == 0 && column.words > 1;
            if ((column.is_numeric() && label_in(cell) != Label::none) ||
                ((is_total || is_last) && (is_only_gap || column.has_sum(cell))) ||
                (is_last && column.has_mean(cell))) {
                return true;
            }
        }
        return false;
    }

    /// With no label that is known, sums alone could be chance: 1, 2, 3.
    [[nodiscard]] static bool is_bare_summary(const Table::Row& row, const Tallies& others) {
        std::size_t numeric = 0;
        std::size_t sums = 0;
        bool is_odd = false;
        bool is_long = false;
        for (std::size_t i = 0; i < others.size(); ++i) {
            const std::string& cell = row.cells[i];
            const ColumnTally& column = others[i];
            is_odd = is_odd || (cell.empty() && column.gaps == 0) ||
                     (column.is_numeric() && is_word(cell) && !is_special_value(cell));
            if (!column.is_numeric() || !finite_number_in(cell)) continue;
            ++numeric;
            if (column.has_sum(cell)) ++sums;
            is_long = is_long || column.numbers > 2;
        }
        return sums > 0 && sums == numeric && (is_odd || (sums > 1 && is_long));
    }

    /// A row with a name, as `adam,` under `optimizer,momentum`, may well go without a number, but
    /// a lone gap among many is more likely a slip.
    void require_numbers(const Table::Row& row, const Tallies& all) const {
        if (row.has_empty_quotes) return;
        for (const std::size_t column : *used_) {
            if (!row.cells[column].empty() || !all[column].is_numeric()) continue;
            const bool is_lone = all[column].gaps == 1 && all[column].numbers > 2;
            if (is_lone || std::ranges::none_of(
                               *used_, [&](std::size_t i) { return is_word(row.cells[i]); })) {
                table_->reject(row, column,
                               "where other rows have a number; fill it in, write \"\" if that is "
                               "meant, or remove a row of totals");
            }
        }
    }

    [[noreturn]] void reject_as_summary(const Table::Row& row) const {
        table_->where(row).reject(
            "this row seems to give totals, and would run as a job; remove it, or start it with "
            "\"# \". If it is a job, move it up, or list the points in the job file");
    }

    const Table* table_;
    const std::vector<std::size_t>* used_;
    Tallies body_;  ///< Tallies of the unlabelled rows between the first and the last.
    std::vector<const Table::Row*> labelled_;
};

}  // namespace

void reject_stray_rows(const Table& table, const std::vector<std::size_t>& used) {
    StrayRows(table, used).check();
}

}  // namespace berth::inline base
