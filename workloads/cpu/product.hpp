// Matrix products on CPUs. BLAS cannot finish a tile while it is still in the nearest cache, and
// one that is older than the processor does not use its vector instructions.
#pragma once

#include <cstdint>

#include "workloads/device/kernels.hpp"
#include "workloads/device/matrix.hpp"

namespace berth::workloads {

/// In order of width. The first is what every processor of this architecture has.
enum class Vectors : std::uint8_t { baseline, avx2, avx512 };

[[nodiscard]] Vectors widest_vectors();

/// On OpenMP's threads. The result does not depend on how many there are.
void multiply_with(Vectors vectors, const Matrix& left, const Matrix& right, const Matrix& product,
                   const Finish& finish);

}  // namespace berth::workloads
