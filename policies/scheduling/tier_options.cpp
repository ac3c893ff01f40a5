#include "policies/scheduling/tier_options.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace berth {
namespace {

/// A model of GPU that the probe finds slow is far slower still for some jobs. A job that could not
/// be moved off it is planned for the worse case, its loss to this power, until a sibling is seen.
constexpr double power_of_caution = 1.5;

constexpr double nearly_as_fast = 1.1;

}  // namespace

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
    const auto [entry, is_new] =
        known_.try_emplace({kind, sensitivity.job_class, sensitivity.locality_penalty, job.asked(),
                            job.request.checkpoints});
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
    if (!job.is_movable_by_plan() && !each.empty()) add_caution(job, each);

    Options options;
    double best = never;
    const auto offer = [&](TierSet tiers, double score, double to_beat) {
        const Tiers::Fit fit = tiers_->fit(demand.as_whole(), tiers);
        const double slowdown =
            score * (fit == Tiers::Fit::over_nodes ? sensitivity.locality_penalty : 1);
        if (fit == Tiers::Fit::none || slowdown >= to_beat) return false;
        options.push_back({tiers, slowdown});
        best = std::min(best, slowdown);
        return true;
    };
    TierSet faster = 0;
    TierSet too_small = 0;
    for (const auto& [tier, score] : each) {
        const bool holds_it = offer(tier, score, never);
        const bool is_as_fast = score <= nearly_as_fast * each.front().slowdown;
        if (faster != 0 && demand.slots > 1) offer(faster | tier, score, is_as_fast ? never : best);
        faster |= tier;
        if (!holds_it && too_small != 0 && offer(too_small | tier, score, never)) {
            too_small = 0;
        } else if (!holds_it) {
            too_small |= tier;
        }
    }
    std::ranges::stable_sort(options, {}, &Timetable::Option::slowdown);
    return options;
}

double TierOptions::throughput_of(const JobProgress& job) {
    double speed = 0;
    for (TierSet counted = 0; const auto& [tiers, slowdown] : of(job)) {
        for (std::size_t tier = 0; tier < tiers_->all().size(); ++tier) {
            if ((tiers & ~counted & only_tier(tier)) == 0) continue;
            speed += static_cast<double>(tiers_->all()[tier].slots.size()) / slowdown;
        }
        counted |= tiers;
    }
    const Demand& demand = job.request.demand;
    return speed / (fraction_of(job) * static_cast<double>(demand.slots));
}

double TierOptions::fraction_of(const JobProgress& job) {
    const Demand& demand = job.request.demand;
    if (!demand.is_fractional() || of(job).empty()) return demand.fraction;
    const auto tier = static_cast<std::size_t>(std::countr_zero(of(job).front().tiers));
    const Slot& slot = estimates_->model().cluster.slots[tiers_->all()[tier].slots.front()];
    if (!slot.can_be_shared()) return 1;
    return std::clamp(demand.gpu_bytes / slot.gpu_bytes(), demand.fraction, 1.0);
}

bool TierOptions::is_blind(const JobProgress& job, TierSet tiers) const {
    return std::has_single_bit(tiers) && estimates_->has_doubtful_scores(job.request) &&
           !estimates_->speeds().has_seen(job.size_group(), device_of(tiers));
}

DeviceId TierOptions::device_of(TierSet tier) const {
    return tiers_->all()[static_cast<std::size_t>(std::countr_zero(tier))].device;
}

void TierOptions::add_caution(const JobProgress& job, Options& fastest_first) const {
    const DeviceKinds& devices = estimates_->devices();
    const Timetable::Option best = fastest_first.front();
    for (auto& [tier, slowdown] : fastest_first) {
        if (devices[device_of(tier)].name == devices[device_of(best.tiers)].name ||
            !is_blind(job, tier)) {
            continue;
        }
        slowdown = best.slowdown * std::pow(slowdown / best.slowdown, power_of_caution);
    }
    std::ranges::stable_sort(fastest_first, {}, &Timetable::Option::slowdown);
}

std::optional<std::size_t> TierOptions::covering(const Options& options, TierSet tiers) {
    const auto found = std::ranges::find_if(
        options, [&](const Timetable::Option& option) { return (tiers & ~option.tiers) == 0; });
    if (found == options.end()) return std::nullopt;
    return static_cast<std::size_t>(found - options.begin());
}

}  // namespace berth
