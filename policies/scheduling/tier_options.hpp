// Where a job could run, and how slowly, as a plan sees it at one moment.
#pragma once

#include <map>
#include <tuple>

#include "policies/matching/tiers.hpp"
#include "policies/scheduling/estimates.hpp"

namespace berth {

class TierOptions {
public:
    using Options = std::vector<Timetable::Option>;

    /// Both arguments must outlive this, and the tiers must be up to date.
    TierOptions(Tiers& tiers, const Estimates& estimates);

    /// The fastest first: each tier that can hold the job, and for a gang also its two fastest
    /// tiers together, its three fastest, and so on. The list lasts as long as this does.
    [[nodiscard]] const Options& of(const JobProgress& job);

    /// The best of the options that cover all those tiers.
    [[nodiscard]] static std::optional<std::size_t> covering(const Options& options, TierSet tiers);

private:
    [[nodiscard]] Options find(const JobProgress& job, const Sensitivity& sensitivity) const;

    Tiers* tiers_;
    const Estimates* estimates_;
    IdVector<ClassId, std::vector<double>> scores_;  ///< Each tier's mean, as it is now.
    std::map<std::tuple<std::optional<KindId>, ClassId, double, Demand>, Options> known_;
};

}  // namespace berth
