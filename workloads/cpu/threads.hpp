#pragma once

#ifdef _OPENMP
#include <omp.h>
#endif

#include <cstddef>

namespace berth::workloads {

[[nodiscard]] inline std::size_t thread_count() {
#ifdef _OPENMP
    return static_cast<std::size_t>(omp_get_max_threads());
#else
    return 1;
#endif
}

[[nodiscard]] constexpr std::size_t parts_of(std::size_t whole, std::size_t part) {
    return (whole + part - 1) / part;
}

/// Calls `work` with each number below `count`, on all threads if there are several of both.
void for_each_part(std::size_t count, const auto& work) {
    if (count == 1 || thread_count() == 1) {
        // A parallel region allocates, even for one thread.
        for (std::size_t part = 0; part < count; ++part) work(part);
        return;
    }
#pragma omp parallel for schedule(static)
    for (std::size_t part = 0; part < count; ++part) work(part);
}

}  // namespace berth::workloads
