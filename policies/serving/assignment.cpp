#include "policies/serving/assignment.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <utility>

namespace berth {
namespace {

constexpr std::size_t none = SIZE_MAX;

class Assigner {
public:
    Assigner(std::span<const double> costs, std::size_t columns)
        : costs_(costs),
          columns_(columns),
          order_(columns),
          column_of_(costs.size() / columns, none) {}

    std::vector<std::size_t> solve() && {
        for (std::size_t row = 0; row < column_of_.size(); ++row) {
            // Each row on the path moves to the next column.
            for (std::size_t column = find_path(row); column != none;) {
                const std::size_t mover = columns_[column].owner = columns_[column].reached_from;
                column = std::exchange(column_of_[mover], column);
            }
        }
        return std::move(column_of_);
    }

private:
    struct Column {
        double price = 0;
        std::size_t owner = none;
        double distance = 0;
        std::size_t reached_from = none;
    };

    [[nodiscard]] double cost(std::size_t row, std::size_t column) const {
        return costs_[row * columns_.size() + column] + columns_[column].price;
    }

    /// Dijkstra's search for the nearest free column, after which prices rise so that every row
    /// still holds its cheapest.
    std::size_t find_path(std::size_t row) {
        for (Column& column : columns_) column.distance = std::numeric_limits<double>::infinity();
        std::iota(order_.begin(), order_.end(), 0);
        double offset = 0;
        for (std::size_t settled = 0;; ++settled) {
            for (std::size_t i = settled; i < order_.size(); ++i) {
                Column& column = columns_[order_[i]];
                if (const double via = offset + cost(row, order_[i]); via < column.distance) {
                    column.distance = via;
                    column.reached_from = row;
                }
                if (column.distance < columns_[order_[settled]].distance) {
                    std::swap(order_[i], order_[settled]);
                }
            }
            const std::size_t nearest = order_[settled];
            const double reach = columns_[nearest].distance;
            if (columns_[nearest].owner == none) {
                for (const std::size_t passed : std::span(order_).first(settled)) {
                    columns_[passed].price += reach - columns_[passed].distance;
                }
                return nearest;
            }
            row = columns_[nearest].owner;
            offset = reach - cost(row, nearest);
        }
    }

    std::span<const double> costs_;
    std::vector<Column> columns_;
    std::vector<std::size_t> order_;
    std::vector<std::size_t> column_of_;
};

}  // namespace

std::vector<std::size_t> cheapest_assignment(std::span<const double> costs, std::size_t columns) {
    return Assigner(costs, columns).solve();
}

}  // namespace berth
