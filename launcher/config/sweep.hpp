#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "launcher/config/job_section.hpp"
#include "launcher/config/sweep_axis.hpp"
#include "runtime/jobs/job_spec.hpp"

namespace berth::launcher {

/// Axes, crossed. A job without a sweep has a single point with no values.
class Sweep {
public:
    /// Refuses one that is larger than `room` before it is expanded. A table's headings are matched
    /// to the job's sorted `placeholders`, and its path starts at `base`.
    Sweep(const JobSection& job, const std::vector<std::string>& placeholders,
          const std::filesystem::path& base, SweepSize room);

    /// Each of another sweep's `members` in turn, crossed with `own`.
    Sweep(const JobSection& job, std::span<const runtime::JobSpec> members, const Sweep& own,
          SweepSize room);

    /// A sweep whose points were read before.
    Sweep(std::vector<std::string> parameters, std::vector<SweepPoint> points);

    /// In alphabetical order, so that a member's name does not depend on the order of the keys.
    [[nodiscard]] const std::vector<std::string>& parameters() const { return all_.parameters; }
    [[nodiscard]] SweepSize size() const { return all_.size; }
    [[nodiscard]] double csv_bytes() const { return all_.csv_bytes; }

    /// The last axis in the file changes fastest.
    [[nodiscard]] SweepPoint point(std::size_t index) const { return all_.point(index); }

private:
    Axis all_;
};

}  // namespace berth::launcher
