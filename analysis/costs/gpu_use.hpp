// How busy jobs kept their slots. Every figure is measured, and is not a number where nothing was.
#pragma once

#include "analysis/costs/run_summary.hpp"

namespace berth::analysis {

/// Uses are shares from 0 to 1, over all the job's attempts.
struct JobUse {
    /// The share of the time in which a kernel ran on its GPUs, whichever tenant's it was.
    double gpu = unknown;
    double gpu_alone = unknown;  ///< The same, while it had no neighbour.
    /// Its own CPU time, over that of all its slots' hardware threads.
    double cpu = unknown;
    double cpu_alone = unknown;
    double alone = unknown;           ///< The share of its time for which it had no neighbour.
    double peak_gpu_bytes = unknown;  ///< On any one GPU, while it had no neighbour.
    bool is_on_gpus = false;

    /// The use of what its slots are: GPUs, or else cores.
    [[nodiscard]] double busy() const { return is_on_gpus ? gpu : cpu; }
    [[nodiscard]] double busy_alone() const { return is_on_gpus ? gpu_alone : cpu_alone; }
    [[nodiscard]] bool had_neighbours() const { return alone < 1; }
};

struct RunUse {
    IdVector<JobId, JobUse> jobs;

    /// Over all the time for which the run had its GPUs, with 0 for one that no job held. The time
    /// of a job that ended before its first sample is left out.
    double gpu = unknown;
    double cpu = unknown;  ///< The jobs' CPU time, over that of all the slots' hardware threads.
    bool has_gpus = false;
    std::size_t jobs_with_neighbours = 0;

    [[nodiscard]] double busy() const { return has_gpus ? gpu : cpu; }
};

/// The samples stream through, so the memory that this takes does not grow with the run's length.
[[nodiscard]] RunUse use_of(const record::RecordReader& record, const RunSummary& run);

}  // namespace berth::analysis
