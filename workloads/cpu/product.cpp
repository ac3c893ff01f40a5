// Goto's method: a panel of the left factor's rows is copied so that it streams from the second
// cache, and a tile of the product stays in registers for the panel's whole depth. The right factor
// is read where it lies, one number at a time.
#include "workloads/cpu/product.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "workloads/cpu/threads.hpp"

namespace berth::workloads {
namespace {

constexpr std::size_t tile_columns = 6;
constexpr std::size_t most_tile_rows = 64;
constexpr std::size_t deepest_panel = 1024;

/// Fewer multiplications are done before another thread could be woken.
constexpr std::size_t least_for_a_thread = 1U << 18U;

struct Range {
    std::size_t first;
    std::size_t count;
};

/// One thread's piece of a product, of up to `most_tile_rows` rows.
struct Block {
    const Matrix& left;
    const Matrix& right;
    const Matrix& product;
    const Finish& finish;
    Range rows;
    Range columns;
};

using Vector4 = float __attribute__((vector_size(16)));
using Vector8 = float __attribute__((vector_size(32)));
using Vector16 = float __attribute__((vector_size(64)));

/// Rows of the left factor, `Height` vectors of them, over part of its depth.
template <typename Vector, std::size_t Height>
class Panel {
public:
    static constexpr std::size_t height = Height * sizeof(Vector) / sizeof(float);
    using Tile = std::array<std::array<float, height>, tile_columns>;

    void pack(const Matrix& left, Range rows, Range depth) {
        depth_ = depth;
        for (std::size_t k = 0; k < depth.count; ++k) {
            const float* const from = left.address_of(rows.first, depth.first + k);
            float* const to = &cells_[k * height];
            if (rows.count == height && !left.is_transposed) {
                std::memcpy(to, from, height * sizeof(float));
                continue;
            }
            for (std::size_t row = 0; row < height; ++row) {
                to[row] = row < rows.count ? from[row * left.row_step()] : 0;
            }
        }
    }

    void multiply(const Matrix& right, Range columns, Tile& tile) const {
        // Past the edge, the last column is worked out again and thrown away.
        std::array<const float*, tile_columns> factors{};
        for (std::size_t j = 0; j < tile_columns; ++j) {
            factors[j] =
                right.address_of(depth_.first, columns.first + std::min(j, columns.count - 1));
        }
        const std::size_t step = right.row_step();
        std::array<std::array<Vector, Height>, tile_columns> sums{};
        for (std::size_t k = 0; k < depth_.count; ++k) {
            const auto* const slice = reinterpret_cast<const Vector*>(&cells_[k * height]);
#pragma GCC unroll 6
            for (std::size_t j = 0; j < tile_columns; ++j) {
                const float factor = factors[j][k * step];
#pragma GCC unroll 4
                for (std::size_t i = 0; i < Height; ++i) sums[j][i] += slice[i] * factor;
            }
        }
#pragma GCC unroll 6
        for (std::size_t j = 0; j < tile_columns; ++j) {
#pragma GCC unroll 4
            for (std::size_t i = 0; i < Height; ++i) {
                reinterpret_cast<Vector*>(tile[j].data())[i] = sums[j][i];
            }
        }
    }

private:
    alignas(sizeof(Vector)) std::array<float, height * deepest_panel> cells_;
    Range depth_{};
};

/// Adds to sums that earlier panels left in the product's cells.
struct Carry {
    const Matrix& product;
    Range rows;
    Range columns;
    bool has_earlier_sums;

    /// These lie in a far cache, and have the time that the tile takes to arrive.
    void prefetch(const float* cells) const {
        constexpr std::size_t cells_in_a_line = 16;
        for (std::size_t j = 0; j < columns.count; ++j) {
            const float* const column = cells + (columns.first + j) * product.stride + rows.first;
            for (std::size_t i = 0; i < rows.count; i += cells_in_a_line) {
                __builtin_prefetch(column + i, 1, 2);
            }
        }
    }

    void hand(auto& tile, const auto finish) const {
        float* const cells = product.cells;
        for (std::size_t j = 0; j < columns.count; ++j) {
            const std::size_t first = (columns.first + j) * product.stride + rows.first;
            if (has_earlier_sums) {
#pragma omp simd
                for (std::size_t i = 0; i < rows.count; ++i) tile[j][i] += cells[first + i];
            }
#pragma omp simd
            for (std::size_t i = 0; i < rows.count; ++i) finish(cells, first + i, tile[j][i]);
        }
    }
};

template <typename AnyPanel>
void multiply_rows(const Block& block, Range rows) {
    AnyPanel panel;
    alignas(sizeof(Vector16)) typename AnyPanel::Tile tile;
    const std::size_t depth = block.left.columns;
    const std::size_t panel_depth = parts_of(depth, parts_of(depth, deepest_panel));
    const std::size_t end = block.columns.first + block.columns.count;
    for (std::size_t k = 0; k < depth; k += panel_depth) {
        panel.pack(block.left, rows, {k, std::min(panel_depth, depth - k)});
        const Finish* const finish = k + panel_depth < depth ? nullptr : &block.finish;
        for (std::size_t column = block.columns.first; column < end; column += tile_columns) {
            const Carry carry{
                block.product, rows, {column, std::min(tile_columns, end - column)}, k > 0};
            const auto* const descend = std::get_if<Descend>(finish);
            carry.prefetch(descend != nullptr ? descend->weights : block.product.cells);
            if (descend != nullptr) carry.prefetch(descend->velocity);
            panel.multiply(block.right, carry.columns, tile);
            // Not std::visit, whose calls would be compiled without the wider vectors.
            if (const auto* rectify = std::get_if<Rectify>(finish)) {
                carry.hand(tile, *rectify);
            } else if (const auto* gate = std::get_if<Gate>(finish)) {
                carry.hand(tile, *gate);
            } else if (descend != nullptr) {
                carry.hand(tile, *descend);
            } else {
                static_assert(std::variant_size_v<Finish> == 4);
                carry.hand(tile, Keep{});
            }
        }
    }
}

template <typename Vector, std::size_t Height>
void multiply_block(const Block& block) {
    using Tall = Panel<Vector, Height>;
    using Short = Panel<Vector, 1>;
    const std::size_t end = block.rows.first + block.rows.count;
    std::size_t row = block.rows.first;
    for (; row + Tall::height <= end; row += Tall::height) {
        multiply_rows<Tall>(block, {row, Tall::height});
    }
    for (; row < end; row += Short::height) {
        multiply_rows<Short>(block, {row, std::min(Short::height, end - row)});
    }
}

// A tile takes three quarters of the vector registers.
[[gnu::flatten]] void multiply_baseline(const Block& block) {
    multiply_block<Vector4, 2>(block);
}

#ifdef __x86_64__
[[gnu::flatten, gnu::target("avx2,fma")]] void multiply_avx2(const Block& block) {
    multiply_block<Vector8, 2>(block);
}

[[gnu::flatten, gnu::target("avx512f,fma")]] void multiply_avx512(const Block& block) {
    multiply_block<Vector16, 4>(block);
}

constexpr std::array multipliers{multiply_baseline, multiply_avx2, multiply_avx512};
#else
constexpr std::array multipliers{multiply_baseline};
#endif

}  // namespace

Vectors widest_vectors() {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f")) return Vectors::avx512;
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return Vectors::avx2;
#endif
    return Vectors::baseline;
}

void multiply_with(Vectors vectors, const Matrix& left, const Matrix& right, const Matrix& product,
                   const Finish& finish) {
    const auto multiplier = multipliers.at(static_cast<std::size_t>(vectors));
    const std::size_t threads = std::clamp<std::size_t>(
        product.rows * product.columns * left.columns / least_for_a_thread, 1, thread_count());

    // Columns are cut only to give every thread work, as each cut packs the panels once more.
    const std::size_t bands = parts_of(product.rows, most_tile_rows);
    const std::size_t cuts = threads / std::gcd(threads, bands);
    const std::size_t width = tile_columns * parts_of(product.columns, tile_columns * cuts);
    const auto work_on = [&](std::size_t block) {
        const std::size_t row = block % bands * most_tile_rows;
        const std::size_t column = block / bands * width;
        multiplier({left,
                    right,
                    product,
                    finish,
                    {row, std::min(most_tile_rows, product.rows - row)},
                    {column, std::min(width, product.columns - column)}});
    };
    for_each_part(bands * parts_of(product.columns, width), work_on);
}

}  // namespace berth::workloads
