// A run's energy, taken apart so that it can be put together for another schedule: what each slot
// draws whether or not it is used, what each job adds to that, and what is left.
#pragma once

#include <string>

#include "analysis/costs/run_costs.hpp"

namespace berth::analysis {

/// An amount that is unknown is not a number.
struct SlotDraw {
    std::string gpu;  ///< Its name; empty for a CPU slot.
    double gpu_idle_watts = 0;
    double host_idle_watts = 0;
    double rated_watts = unknown;
    CloudCost rent_per_hour;

    [[nodiscard]] double idle_watts() const { return gpu_idle_watts + host_idle_watts; }
};

/// What a job drew above the idle power of its slots, for each second that it would take alone.
struct JobDraw {
    double gpu_watts = 0;
    double host_watts = 0;
};

class PowerModel {
public:
    /// `costs` must outlive this.
    explicit PowerModel(const RunCosts& costs);

    [[nodiscard]] const SlotDraw& of(SlotId recorded) const { return slots_[recorded]; }

    /// A slot of other hardware draws as the run's of that model did, or else by its rated power.
    /// It has a host like the run's, and the prices of that leg.
    [[nodiscard]] SlotDraw of_other(const Slot& slot, LegId leg) const;

    /// For those jobs together.
    [[nodiscard]] JobDraw added_by(std::span<const JobId> jobs) const;

    /// What is neither the slots' nor the jobs', in a run of that length. Other processes draw for
    /// as long as it lasts, and the probes only once.
    [[nodiscard]] double other_joules(Seconds seconds) const {
        return background_watts_ * seconds + fixed_joules_;
    }

private:
    struct Joules {
        double gpu = 0;
        double host = 0;
    };

    void find_idle_power();
    [[nodiscard]] Joules joules_above_idle(JobId id) const;

    const RunCosts* costs_;
    IdVector<SlotId, SlotDraw> slots_;
    double job_scale_ = 1;  ///< Keeps the parts from adding up to more than the meters read.
    double background_watts_ = 0;
    double fixed_joules_ = 0;
};

}  // namespace berth::analysis
