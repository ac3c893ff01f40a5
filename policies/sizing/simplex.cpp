#include "policies/sizing/simplex.hpp"

#include <algorithm>
#include <cassert>

namespace berth {
namespace {

constexpr double tolerance = 1e-10;

}  // namespace

double LinearProgramme::maximum_of(std::size_t variable) && {
    std::vector<double>& objective = rows_.back();
    objective[variable] = -1;
    const std::size_t constraints = rows_.size() - 1;
    // Limits that differ a little leave no ties, on which the method could cycle.
    for (std::size_t row = 0; row < constraints; ++row) {
        limit(row) += tolerance * static_cast<double>(row + 1);
    }
    for (;;) {
        const auto steepest = std::min_element(objective.begin(), objective.end() - 1);
        if (*steepest > -tolerance) return objective.back();
        const auto column = static_cast<std::size_t>(steepest - objective.begin());
        const auto room_in = [&](std::size_t row) { return limit(row) / rows_[row][column]; };
        std::size_t tightest = constraints;
        for (std::size_t row = 0; row < constraints; ++row) {
            if (rows_[row][column] <= tolerance) continue;
            if (tightest == constraints || room_in(row) < room_in(tightest)) tightest = row;
        }
        assert(tightest < constraints);
        pivot(tightest, column);
    }
}

/// The column's variable and the row's change places.
void LinearProgramme::pivot(std::size_t row, std::size_t column) {
    std::vector<double>& chosen = rows_[row];
    const double scale = 1 / chosen[column];
    chosen[column] = 1;
    for (double& cell : chosen) cell *= scale;
    for (std::vector<double>& other : rows_) {
        const double factor = other[column];
        if (&other == &chosen || factor == 0) continue;
        other[column] = 0;
        for (std::size_t i = 0; i < other.size(); ++i) other[i] -= factor * chosen[i];
    }
}

}  // namespace berth
