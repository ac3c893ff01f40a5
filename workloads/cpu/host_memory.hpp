#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <new>

#include "workloads/device/device.hpp"

namespace berth::workloads {

/// Large arrays get huge pages if the kernel has them. A walk across a matrix's columns touches a
/// new small page at every step.
[[nodiscard]] inline Buffer allocate_on_host(std::size_t count) {
    constexpr std::size_t cache_line = 64;
    constexpr std::size_t huge_page = std::size_t{2} << 20U;
    const std::size_t unit = count * sizeof(float) < huge_page / 8 ? cache_line : huge_page;
    const std::size_t bytes = (count * sizeof(float) / unit + 1) * unit;
    void* const memory = std::aligned_alloc(unit, bytes);
    if (memory == nullptr) throw std::bad_alloc();
    if (unit == huge_page) madvise(memory, bytes, MADV_HUGEPAGE);
    return {static_cast<float*>(memory), std::free};
}

}  // namespace berth::workloads
