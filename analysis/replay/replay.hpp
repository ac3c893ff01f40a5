// A recorded run as a simulation's input: what would it have taken, and cost, under another policy?
#pragma once

#include "analysis/costs/run_costs.hpp"
#include "analysis/replay/scenario.hpp"

namespace berth::analysis {

class Replay {
public:
    /// Throws InputError if it is no record, or no job of it ever ran.
    explicit Replay(const std::filesystem::path& path);

    /// With the last scores that the run knew.
    [[nodiscard]] const SimulatedHardware& hardware() const { return hardware_; }

    /// A job's work is the time that it ran, over the slowdown that its slots had then. Jobs that
    /// never started are left out, and one that failed counts as far as it got.
    [[nodiscard]] Workload workload(std::optional<double> locality_penalty) const;

    [[nodiscard]] bool had_slow_slots() const { return !costs_.summary.slow_slots.empty(); }
    [[nodiscard]] const record::RunRow& run() const { return costs_.summary.run; }

    /// From the first job's start to the last one's end.
    [[nodiscard]] Seconds recorded_makespan() const;

    /// Each job draws the mean power that it did, and so does a slot that none holds.
    [[nodiscard]] Charge cost_of(const std::vector<JobOutcome>& outcomes, Seconds makespan) const;

private:
    record::RecordReader record_;
    RunCosts costs_;
    SimulatedHardware hardware_;
    std::vector<JobId> ran_;
};

}  // namespace berth::analysis
