#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace berth {

/// A different column for each row, at the least summed cost, by the Hungarian method in its
/// shortest-path form. The costs are row by row. Requires no more rows than columns.
[[nodiscard]] std::vector<std::size_t> cheapest_assignment(std::span<const double> costs,
                                                           std::size_t columns);

}  // namespace berth
