#pragma once

#include <cstddef>

#include "record/rows/rows.hpp"

namespace berth::analysis {

class RunStatus;

struct TimeLeft {
    Seconds seconds = unknown;  ///< Of the jobs whose length can be told, if there are any.
    std::size_t untimed_jobs = 0;
};

/// How long the unfinished jobs would take if each went in turn to the first slots to come free. A
/// job takes as long as the members of its sweep did, or else its estimate.
[[nodiscard]] TimeLeft time_left_of(const RunStatus& status);

}  // namespace berth::analysis
