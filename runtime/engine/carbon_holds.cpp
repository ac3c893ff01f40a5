#include "runtime/engine/carbon_holds.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/pricing/slot_power.hpp"
#include "analysis/text/words.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "policies/simulation/holds.hpp"

namespace berth::runtime {
namespace {

bool has_deadline(const JobRequest& request) {
    return request.deadline != never && !request.past.outcome;
}

std::string describe(const HoldPlan& plan, double pue) {
    const auto held = std::ranges::count_if(plan.holds, [](Seconds hold) { return hold > 0; });
    if (held == 0) return "no job is held, as waiting would save no carbon or risk a deadline";
    return fmt::format(
        "holding {} for a cleaner grid: {} CO2e instead of {}, with idle slots (simulated)",
        counted(static_cast<std::size_t>(held), "job"), analysis::mass(pue * plan.grams / 1000),
        analysis::mass(pue * plan.grams_if_none / 1000));
}

}  // namespace

std::vector<Notice> hold_for_clean_hours(std::vector<JobRequest>& requests, const JobTable& jobs,
                                         const SpeedModel& model, const Policy& policy,
                                         const analysis::Pricing& pricing, Time now) {
    if (std::ranges::none_of(requests, has_deadline)) return {};
    const Rate& grid = pricing.tariff.grams_co2_per_kwh;
    IdVector<SlotId, SlotPower> power;
    for (const Slot& slot : model.cluster.slots) power.add(analysis::power_of(slot));
    const HoldPlan plan = plan_holds({model, policy, power, grid, now}, requests);
    for (std::size_t i = 0; i < requests.size(); ++i) requests[i].hold = plan.holds[i];

    std::vector<Notice> notices;
    if (!plan.late.empty()) {
        notices.push_back(warning(fmt::format(
            "by the estimates, {} will miss the deadline, such as {}; give it a priority or more "
            "slots",
            counted(plan.late.size(), "job"), in_quotes(jobs[plan.late.front()].spec.name))));
    }
    if (grid.is_constant()) return notices;
    const auto lacks_estimate = [](const JobRequest& request) {
        return has_deadline(request) && !request.estimate;
    };
    if (std::ranges::any_of(requests, lacks_estimate)) {
        notices.push_back(
            warning("a job with a deadline is held for a cleaner grid only if it has an estimate"));
    }
    notices.push_back({describe(plan, pricing.tariff.pue)});
    return notices;
}

}  // namespace berth::runtime
