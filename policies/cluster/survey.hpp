// A profile from repeated probes, and the slots that stand out in it.
#pragma once

#include <optional>
#include <vector>

#include "policies/cluster/link_survey.hpp"
#include "policies/cluster/profile.hpp"

namespace berth {

using SlotRates = IdVector<SlotId, std::optional<ProbeRates>>;

/// Each slot's median over the rounds in which its probe worked. Requires at least one round.
[[nodiscard]] SlotRates median_rates(const std::vector<SlotRates>& rounds);

/// A profile with a row for each slot, in order. A row's noise is the standard deviation of its
/// score over the rounds.
[[nodiscard]] Profile profile_of(const Cluster& cluster, const std::vector<SlotRates>& rounds,
                                 const std::vector<LinkSample>& links);

struct Outlier {
    SlotId slot{};
    std::size_t job_class = 0;
    double slower_by = 0;  ///< A share of the typical time of slots with the same device.
};

/// Slots that are slower than others of their device by more than a tenth, and by more than their
/// own noise and the spread of the others can explain.
[[nodiscard]] std::vector<Outlier> find_outliers(const Profile& profile);

}  // namespace berth
