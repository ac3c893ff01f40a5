#pragma once

#include <cstddef>
#include <vector>

namespace berth {

/// Maximises one variable subject to A x <= b and x >= 0, with b >= 0, on a dense tableau.
class LinearProgramme {
public:
    LinearProgramme(std::size_t constraints, std::size_t variables)
        : rows_(constraints + 1, std::vector<double>(variables + 1)) {}

    [[nodiscard]] double& coefficient(std::size_t constraint, std::size_t variable) {
        return rows_[constraint][variable];
    }
    [[nodiscard]] double& limit(std::size_t constraint) { return rows_[constraint].back(); }

    /// Requires that the variable is bounded.
    [[nodiscard]] double maximum_of(std::size_t variable) &&;

private:
    void pivot(std::size_t row, std::size_t column);

    std::vector<std::vector<double>> rows_;  ///< The last row is the objective's.
};

}  // namespace berth
