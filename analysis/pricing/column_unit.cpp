#include "analysis/pricing/column_unit.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/suggest.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

std::string unknown_unit(std::string_view text, Quantity quantity) {
    return fmt::format("the unit in {} is unknown; use {}", in_quotes(text),
                       quantity == Quantity::price ? "USD or cents, per kWh or MWh"
                                                   : "g, kg, t or lb of CO2, per kWh or MWh");
}

/// The subscript of "gCO₂eq/kWh" does not survive every spreadsheet.
bool says_grams_per_kwh(std::string_view heading) {
    return mentions(heading, " gco|(gco") && mentions(heading, "/kwh");
}

}  // namespace

std::optional<std::size_t> find_unit_column(const Table& table, Quantity quantity,
                                            const Doubts& doubts) {
    const std::optional<std::size_t> plain = table.find_column("unit units");
    if (plain || doubts.is_legacy()) return plain;
    // Told by its first cell, since "unit price" holds numbers and "load unit" another quantity's.
    const auto states = [](const std::string& cell, Quantity wanted) {
        return unit_in_heading(with_unit_symbols(cell, wanted), wanted)
            .value_or(HeadingUnit{})
            .is_stated;
    };
    const Quantity other = quantity == Quantity::price ? Quantity::intensity : Quantity::price;
    const std::vector<std::string>& first = table.rows().front().cells;
    for (std::size_t i = 0; i < first.size(); ++i) {
        const bool is_unknown_rate = mentions(table.header().cells[i], "unit|uom") &&
                                     mentions(first[i], "kwh|mwh") && mentions(first[i], "/|per") &&
                                     !states(first[i], other);
        if (states(first[i], quantity) || is_unknown_rate) return i;
    }
    return std::nullopt;
}

void require_dollars(const Table& table, const Doubts& doubts) {
    const auto column = table.find_column("currency");
    if (!column) return;
    for (const Table::Row& row : table.rows()) {
        const std::string& cell = row.cells[*column];
        if (mentions(cell, "usd") || cell == "$") continue;
        doubts.raise(table.where(row).before(
            fmt::format("currency is {}, but must be USD; convert the prices", in_quotes(cell))));
        return;
    }
}

ColumnUnit::ColumnUnit(const Table& table, std::string_view text, std::size_t column,
                       Quantity quantity, const Doubts& doubts, HeadingUnit assumed)
    : quantity_(quantity),
      reads_words_(!doubts.is_legacy()),
      units_(find_unit_column(table, quantity, doubts)) {
    const std::string& heading = table.header().cells[column];
    const Where header = table.where(table.header());
    if (quantity == Quantity::price) require_dollars(table, doubts);
    unit_ = assumed.is_stated && says_grams_per_kwh(heading) ? HeadingUnit{1, true}
                                                             : unit_of(heading, header, false);
    const std::string wording = wording_of(heading);
    if (names_something_else(wording, quantity) || (!is_stated() && mentions(wording, "mwh"))) {
        doubts.raise(header.before(unknown_unit(heading, quantity)));
    }
    if (units_ && unit_.is_stated) require_agreement(table, doubts);
    if (!assumed.is_stated) read_titles(table, text, doubts);
    if (!unit_.is_stated) unit_ = assumed;
}

double ColumnUnit::size_in(const Table& table, const Table::Row& row) const {
    return units_ ? unit_of(row.cells[*units_], table.where(row), true).size : unit_.size;
}

HeadingUnit ColumnUnit::unit_of(std::string_view text, const Where& where,
                                bool must_be_stated) const {
    const auto unit = unit_in_heading(wording_of(text), quantity_);
    if (!unit || (must_be_stated && !unit->is_stated)) where.reject(unknown_unit(text, quantity_));
    return *unit;
}

/// Of the lines above the header, the last that speaks of a unit of energy counts.
void ColumnUnit::read_titles(const Table& table, std::string_view text, const Doubts& doubts) {
    if (is_stated()) return;
    std::optional<std::pair<std::string_view, Where>> with_a_unit;
    for (Where where{table.where(table.header()).file, 1}; where.line < table.header().line;
         ++where.line) {
        const std::string_view line = text.substr(0, text.find('\n'));
        text.remove_prefix(std::min(text.size(), line.size() + 1));
        if (mentions(wording_of(line), "kwh|mwh")) with_a_unit = {trim(line), where};
        if (quantity_ == Quantity::price ? names_something_else(wording_of(line), quantity_)
                                         : mentions(line, "damage")) {
            doubts.raise(where.before(unknown_unit(trim(line), quantity_)));
        }
    }
    if (with_a_unit) unit_ = unit_of(with_a_unit->first, with_a_unit->second, true);
}

void ColumnUnit::require_agreement(const Table& table, const Doubts& doubts) const {
    const auto other = std::ranges::find_if(
        table.rows(), [&](const Table::Row& row) { return size_in(table, row) != unit_.size; });
    if (other == table.rows().end()) return;
    doubts.raise(table.where(*other).before(
        fmt::format("the unit {} is not the one in the values' heading; correct one of them",
                    in_quotes(other->cells[units_.value_or(0)]))));
}

}  // namespace berth::analysis
