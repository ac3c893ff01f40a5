// A recorded run as a simulation's input: what would it have taken, and cost, under another policy?
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "analysis/costs/run_costs.hpp"
#include "analysis/replay/scenario.hpp"

namespace berth::analysis {

class Replay {
public:
    /// Throws InputError if the path is no record, or none of its jobs ever ran.
    explicit Replay(const std::filesystem::path& path);

    /// The slots of `leg()`, with the last scores that they had.
    [[nodiscard]] const SimulatedHardware& hardware() const { return hardware_; }

    /// A job's work is the time that it ran, over the slowdown that its slots had then. Jobs that
    /// never started are left out, and one that failed counts as far as it got.
    [[nodiscard]] Workload workload(std::optional<double> locality_penalty) const;

    /// The last leg in which a job ran and that has room for each of the run's jobs.
    [[nodiscard]] LegId leg() const { return leg_; }
    [[nodiscard]] std::size_t leg_count() const { return costs_.summary.legs.size(); }

    [[nodiscard]] bool had_slow_slots() const { return !costs_.summary.slow_slots.empty(); }
    [[nodiscard]] const record::RunRow& run() const { return costs_.summary.run; }

    /// From the first job's start to the last one's end, summed over the legs.
    [[nodiscard]] Seconds recorded_makespan() const;

    /// Each job draws the mean power that it did, and so does a slot that none holds.
    [[nodiscard]] Charge cost_of(const std::vector<JobOutcome>& outcomes, Seconds makespan) const;

private:
    [[nodiscard]] bool adopt_slots_of(LegId leg);

    RunCosts costs_;
    std::vector<JobId> ran_;
    LegId leg_{};
    SimulatedHardware hardware_;
    std::vector<Demand> demands_;  ///< For each job that ran, on that hardware.
};

}  // namespace berth::analysis
