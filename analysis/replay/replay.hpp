// A recorded run as a simulation's input: what would it have taken, and cost, under another policy
// or on other hardware?
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/replay/power_model.hpp"
#include "analysis/replay/recorded_speeds.hpp"
#include "analysis/replay/scenario.hpp"

namespace berth::analysis {

/// From the first job's start to the last one's end, summed over the legs.
[[nodiscard]] Seconds makespan_of(const RunSummary& run);

struct Replayed {
    std::vector<JobOutcome> outcomes;
    Seconds makespan = 0;
    Charge cost;  ///< An estimate, for the whole run.
};

class Replay {
public:
    struct Options {
        std::optional<SimulatedHardware> hardware;  ///< Without it, the run's own.
        /// So many consecutive members of a sweep become one job, unless they wait for others. That
        /// keeps the work and the energy of a long queue, which is then quick to simulate.
        std::size_t members_per_job = 1;
    };

    /// `costs` must outlive this. Throws InputError if no job ever ran, or one does not fit.
    Replay(const RunCosts& costs, Options options);
    explicit Replay(const RunCosts& costs) : Replay(costs, Options{}) {}

    /// The other hardware, or else the slots of the last leg that has room for each job, with the
    /// last scores that they had. A sweep whose speeds were learnt has a class of its own.
    [[nodiscard]] const SimulatedHardware& hardware() const { return hardware_; }

    /// What the run believed of those classes when it began.
    [[nodiscard]] const Scores& first_scores() const { return first_scores_; }

    /// Jobs that never started are left out, and one that failed counts as far as it got.
    [[nodiscard]] Workload workload(std::optional<double> locality_penalty) const;

    /// The run's jobs that one of the workload's stands for.
    [[nodiscard]] std::span<const JobId> members_of(std::size_t job) const;

    /// What that job adds to the idle power of its slots.
    [[nodiscard]] double watts_of(std::size_t job) const;

    /// Requires the run's own hardware.
    [[nodiscard]] const record::SlotRow& row_of(SlotId slot) const;

    /// `jobs` are the workload's, changed or not. The run pays for the hardware's slots, but not
    /// for those that are `released`, which must be sorted, nor for any that the simulation has
    /// besides.
    [[nodiscard]] Replayed run(Simulation simulation, const std::vector<SimulatedJob>& jobs,
                               const Slots& released = {}) const;

    [[nodiscard]] Seconds recorded_makespan() const { return makespan_; }

    /// What the run itself took, and what a reader should know of how it is replayed.
    [[nodiscard]] std::string describe() const;

private:
    struct Job {
        std::size_t first = 0;  ///< In `ran_`.
        Demand demand;
        ClassId job_class{};
        double factor = 1;  ///< Its sweep's learnt factor, if that is the same on every slot.
    };

    void group_jobs(std::size_t members_per_job);
    void adopt_own_slots();
    void adopt(SimulatedHardware other);
    [[nodiscard]] std::optional<std::size_t> fit_jobs(const auto& pool_of);
    void give_classes();
    void add_dependencies(Workload& workload) const;
    [[nodiscard]] const JobSummary& first_of(std::size_t job) const;
    [[nodiscard]] double watts_on(std::size_t job, SlotId slot) const;

    const RunCosts* costs_;
    Seconds makespan_;
    RecordedSpeeds speeds_;
    PowerModel power_;
    std::vector<JobId> ran_;
    std::vector<Job> jobs_;
    LegId leg_{};
    std::size_t first_slot_ = 0;
    SimulatedHardware hardware_;
    Scores first_scores_;
    IdVector<SlotId, SlotDraw> draws_;
    bool is_elsewhere_ = false;
    bool has_common_model_ = false;
};

}  // namespace berth::analysis
