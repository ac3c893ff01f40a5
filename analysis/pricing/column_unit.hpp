// The unit of a table's values, from their heading, a column of units or a title.
#pragma once

#include <optional>
#include <string_view>

#include "analysis/pricing/heading_unit.hpp"
#include "base/input/table.hpp"

namespace berth::analysis {

/// Finds the column that is headed "unit", "units", "price unit" or the like.
[[nodiscard]] std::optional<std::size_t> find_unit_column(const Table& table, Quantity quantity,
                                                          const Doubts& doubts);

/// Throws InputError if the table has a "currency" column that names another than dollars.
void require_dollars(const Table& table, const Doubts& doubts);

class ColumnUnit {
public:
    /// A unit that holds regardless of what the table says.
    explicit ColumnUnit(HeadingUnit unit = {}) : unit_(unit) {}

    /// `text` is the table's, whose titles are read too. `assumed` holds if the table states no
    /// unit. Throws InputError for one that is unknown.
    ColumnUnit(const Table& table, std::string_view text, std::size_t column, Quantity quantity,
               const Doubts& doubts, HeadingUnit assumed = {});

    [[nodiscard]] bool is_stated() const { return unit_.is_stated || units_; }

    /// A row's value, in grams or dollars a kWh.
    [[nodiscard]] double size_in(const Table& table, const Table::Row& row) const;

private:
    [[nodiscard]] HeadingUnit unit_of(std::string_view text, const Where& where,
                                      bool must_be_stated) const;
    void read_titles(const Table& table, std::string_view text, const Doubts& doubts);
    void require_agreement(const Table& table, const Doubts& doubts) const;

    /// An earlier berth passed over units in words, and its records are still read so.
    [[nodiscard]] std::string wording_of(std::string_view text) const {
        return reads_words_ ? with_unit_symbols(text, quantity_) : std::string(text);
    }

    Quantity quantity_{};
    bool reads_words_ = false;
    HeadingUnit unit_;
    std::optional<std::size_t> units_;
};

}  // namespace berth::analysis
