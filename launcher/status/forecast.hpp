#pragma once

#include <cstddef>

#include "runtime/record/rows.hpp"

namespace berth {

class Standing;

struct Forecast {
    Seconds seconds = unknown;  ///< Of the jobs whose length can be told, if there are any.
    std::size_t untimed_jobs = 0;
};

/// How long the unfinished jobs would take if each went in turn to the first slots to come free. A
/// job takes as long as the members of its sweep did, or else its estimate.
[[nodiscard]] Forecast forecast(const Standing& standing);

}  // namespace berth
