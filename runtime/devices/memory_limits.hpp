#pragma once

#include <filesystem>
#include <limits>
#include <optional>

#include "base/environment.hpp"

namespace berth::runtime {

/// What is known of how much of the node's memory is the run's, in bytes.
struct MemoryLimits {
    double installed = 0;
    std::optional<double> granted;                         ///< What Slurm has granted.
    double cap = std::numeric_limits<double>::infinity();  ///< The control groups' lowest limit.

    /// The most that the run's jobs can have between them.
    [[nodiscard]] double usable() const { return held(1); }

    /// Without a grant, the run is taken to hold memory as it holds the node's threads.
    [[nodiscard]] double held(double share_of_threads) const;
};

[[nodiscard]] MemoryLimits find_memory_limits(const Environment& environment,
                                              const std::filesystem::path& sysfs_root);

}  // namespace berth::runtime
