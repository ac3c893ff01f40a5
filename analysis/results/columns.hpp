// The columns that the tables of results have in common.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "analysis/results/results.hpp"

namespace berth::analysis {

struct ResultColumn {
    std::string heading;
    std::function<std::string(const ResultRow&)> cell;
    bool is_figure = false;  ///< Its cells are berth's own numbers, and never a user's text.
};

using ResultColumns = std::vector<ResultColumn>;

/// One for each parameter; or one for them all, if they are too many for any table.
[[nodiscard]] ResultColumns parameter_columns(const Results& results);

/// A document has only the ranked rows, and gives a mean and its sd in one cell.
enum class Medium : std::uint8_t { terminal, document };
inline constexpr std::string_view plus_minus = " ± ";

/// What a person is shown: rounded figures, and no column that would say nothing.
[[nodiscard]] ResultColumns columns_to_read(const Results& results, Medium medium);

/// A sentence that says what the figures are.
[[nodiscard]] std::string caption_of(const Results& results);

}  // namespace berth::analysis
