#include "workloads/cpu/product.hpp"

#include <gtest/gtest.h>

#include "workloads/model/random.hpp"

namespace berth::workloads {
namespace {

/// Small whole numbers, whose sums are exact in any order, with a margin below each column.
struct Stored {
    std::vector<float> cells;
    Matrix view;

    Stored(std::size_t rows, std::size_t columns, bool is_transposed, Random& random) {
        if (is_transposed) std::swap(rows, columns);
        const std::size_t stride = rows + random.below(3);
        cells.resize(stride * columns);
        for (float& cell : cells) cell = static_cast<float>(random.below(9)) - 4;
        view = {cells.data(), rows, columns, stride};
        if (is_transposed) view = view.transposed();
    }
};

void expect_plain_product(Vectors vectors, std::uint32_t seed) {
    Random random(seed);
    const std::size_t rows = 1 + random.below(150);
    const std::size_t columns = 1 + random.below(15);
    const std::size_t depth = 1 + random.below(seed % 8 == 0 ? 3000 : 40);
    const Stored left(rows, depth, random.below(2) == 0, random);
    const Stored right(depth, columns, random.below(2) == 0, random);
    const Stored product(rows, columns, false, random);
    std::vector<float> expected = product.cells;
    for (std::size_t cell = 0; cell < rows * columns; ++cell) {
        float sum = 0;
        for (std::size_t k = 0; k < depth; ++k) {
            sum += *left.view.address_of(cell % rows, k) * *right.view.address_of(k, cell / rows);
        }
        expected[cell / rows * product.view.stride + cell % rows] = std::max(sum, 0.0F);
    }

    multiply_with(vectors, left.view, right.view, product.view, Rectify{});

    EXPECT_EQ(product.cells, expected) << "seed " << seed;
}

TEST(Product, IsThePlainOneForAnyShapeAndEveryWidthOfVectorThatThisProcessorHas) {
    for (const Vectors vectors : {Vectors::baseline, Vectors::avx2, Vectors::avx512}) {
        for (std::uint32_t seed = 0; seed < 80 && vectors <= widest_vectors(); ++seed) {
            expect_plain_product(vectors, seed);
        }
    }
}

}  // namespace
}  // namespace berth::workloads
