#include "policies/scheduling/tier_options.hpp"

#include <algorithm>

namespace berth {

TierOptions::TierOptions(Tiers& tiers, const Estimates& estimates)
    : tiers_(&tiers), estimates_(&estimates) {
    for (const ClassScores& of_class : estimates.model().scores) {
        std::vector<double>& means = scores_[scores_.add({})];
        for (const Tiers::Tier& tier : tiers.all()) {
            double speed = 0;
            for (const SlotId slot : tier.slots) speed += 1 / of_class.of[slot];
            means.push_back(static_cast<double>(tier.slots.size()) / speed);
        }
    }
}

const TierOptions::Options& TierOptions::of(const JobProgress& job) {
    const Sensitivity sensitivity = estimates_->sensitivity_of(job.request);
    const auto kind = estimates_->speeds().knows(job.size_group()) ? std::optional(job.request.kind)
                                                                   : std::nullopt;
    const auto [entry, is_new] = known_.try_emplace(
        {kind, sensitivity.job_class, sensitivity.locality_penalty, job.asked()});
    if (is_new) entry->second = find(job, sensitivity);
    return entry->second;
}

TierOptions::Options TierOptions::find(const JobProgress& job,
                                       const Sensitivity& sensitivity) const {
    const Demand demand = job.asked();
    const TierSet usable = tiers_->usable_by(demand);
    Options each;
    for (std::size_t tier = 0; tier < tiers_->all().size(); ++tier) {
        if ((usable & only_tier(tier)) == 0) continue;
        each.push_back(
            {only_tier(tier), scores_[sensitivity.job_class][tier] *
                                  estimates_->factor_on(job, tiers_->all()[tier].device)});
    }
    std::ranges::stable_sort(each, {}, &Timetable::Option::slowdown);

    Options options;
    const auto offer = [&](TierSet tiers, double slowdown) {
        const Tiers::Fit fit = tiers_->fit(demand.as_whole(), tiers);
        if (fit == Tiers::Fit::none) return;
        options.push_back(
            {tiers, slowdown * (fit == Tiers::Fit::over_nodes ? sensitivity.locality_penalty : 1)});
    };
    for (TierSet fastest = 0; const auto& [tier, slowdown] : each) {
        offer(tier, slowdown);
        fastest |= tier;
        if (fastest != tier && demand.slots > 1) offer(fastest, slowdown);
    }
    std::ranges::stable_sort(options, {}, &Timetable::Option::slowdown);
    return options;
}

std::optional<std::size_t> TierOptions::covering(const Options& options, TierSet tiers) {
    const auto found = std::ranges::find_if(
        options, [&](const Timetable::Option& option) { return (tiers & ~option.tiers) == 0; });
    if (found == options.end()) return std::nullopt;
    return static_cast<std::size_t>(found - options.begin());
}

}  // namespace berth
