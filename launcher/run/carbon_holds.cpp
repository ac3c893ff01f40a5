#include "launcher/run/carbon_holds.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/pricing/slot_power.hpp"
#include "analysis/text/words.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "launcher/terminal/console.hpp"
#include "policies/simulation/holds.hpp"

namespace berth::launcher {
namespace {

bool has_deadline(const JobRequest& request) {
    return request.deadline != never && !request.past.outcome;
}

void tell_of_holds(const HoldPlan& plan, double pue) {
    const auto held = std::ranges::count_if(plan.holds, [](Seconds hold) { return hold > 0; });
    if (held == 0) {
        print_status("berth: no job is held, as waiting would save no carbon or risk a deadline\n");
        return;
    }
    print_status(fmt::format(
        "berth: holding {} for a cleaner grid: {} CO2e instead of {}, with idle slots "
        "(simulated)\n",
        counted(static_cast<std::size_t>(held), "job"), analysis::mass(pue * plan.grams / 1000),
        analysis::mass(pue * plan.grams_if_none / 1000)));
}

}  // namespace

void hold_for_clean_hours(std::vector<JobRequest>& requests, const runtime::JobList& jobs,
                          const SpeedModel& model, const Policy& policy,
                          const analysis::Pricing& pricing, Time now) {
    if (std::ranges::none_of(requests, has_deadline)) return;
    const Rate& grid = pricing.tariff.grams_co2_per_kwh;
    IdVector<SlotId, SlotPower> power;
    for (const Slot& slot : model.cluster.slots) power.add(analysis::power_of(slot));
    const HoldPlan plan = plan_holds({model, policy, power, grid, now}, requests);
    for (std::size_t i = 0; i < requests.size(); ++i) requests[i].hold = plan.holds[i];

    if (!plan.late.empty()) {
        print_warning(fmt::format(
            "by the estimates, {} will miss the deadline, such as {}; give it a priority or more "
            "slots",
            counted(plan.late.size(), "job"), in_quotes(jobs.jobs[plan.late.front()].name)));
    }
    if (grid.is_constant()) return;
    if (std::ranges::any_of(requests, [](const JobRequest& request) {
            return has_deadline(request) && !request.estimate;
        })) {
        print_warning(
            "a job with a deadline is held for a cleaner grid only if it has an estimate");
    }
    tell_of_holds(plan, pricing.tariff.pue);
}

}  // namespace berth::launcher
