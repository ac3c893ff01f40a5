// Carbon-aware running: holds jobs that have time to spare for the cleanest hours of a forecast.
//
// Waiting is not free, since every slot draws its idle power until the last job ends. So jobs are
// shifted in blocks (all together, then those with one deadline, then one by one), and a shift is
// kept only if the real scheduler, simulated, emits less with it and still meets the deadlines.
#pragma once

#include <vector>

#include "policies/accounting/rate.hpp"
#include "policies/simulation/simulator.hpp"

namespace berth {

struct SlotPower {
    double idle_watts = 0;
    double busy_watts = 0;
};

struct HoldingGround {
    const SpeedModel& model;
    const Policy& policy;
    const IdVector<SlotId, SlotPower>& power;
    const Rate& grams_per_kwh;
    Time now = 0;
};

struct HoldPlan {
    std::vector<Seconds> holds;  ///< For each job; 0 for one that is not held.
    double grams_if_none = 0;  ///< The simulated grams with no hold, at the devices and before PUE.
    double grams = 0;
    std::vector<JobId> late;  ///< The jobs that miss their deadline, held or not.
};

[[nodiscard]] HoldPlan plan_holds(const HoldingGround& ground, std::vector<JobRequest> requests);

}  // namespace berth
