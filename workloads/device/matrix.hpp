#pragma once

#include <cstddef>

namespace berth::workloads {

/// A column-major view of part of a device's memory.
struct Matrix {
    float* cells = nullptr;
    std::size_t rows = 0;
    std::size_t columns = 0;
    std::size_t stride = rows;   ///< From one stored column to the next.
    bool is_transposed = false;  ///< `rows` and `columns` are those of the view, not of the cells.

    [[nodiscard]] Matrix transposed() const {
        return {cells, columns, rows, stride, !is_transposed};
    }
    [[nodiscard]] std::size_t row_step() const { return is_transposed ? stride : 1; }
    [[nodiscard]] std::size_t column_step() const { return is_transposed ? 1 : stride; }
    [[nodiscard]] float* address_of(std::size_t row, std::size_t column) const {
        return cells + row * row_step() + column * column_step();
    }
};

}  // namespace berth::workloads
