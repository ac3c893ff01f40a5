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

    /// The fastest first: each tier that can hold the job. A gang may also span tiers that are too
    /// small for it, that are about as fast as its best, or that together spare it the network. The
    /// list lasts as long as this does.
    [[nodiscard]] const Options& of(const JobProgress& job);

    /// The work that such jobs would do in a second, if they had all their options to themselves.
    [[nodiscard]] double throughput_of(const JobProgress& job);

    /// The part of a slot that such jobs take, by their fraction or by the memory reservations fit.
    [[nodiscard]] double fraction_of(const JobProgress& job);

    /// Whether only a probe's scores tell of the job's speed on that tier.
    [[nodiscard]] bool is_blind(const JobProgress& job, TierSet tiers) const;

    /// The best of the options that cover all those tiers.
    [[nodiscard]] static std::optional<std::size_t> covering(const Options& options, TierSet tiers);

private:
    [[nodiscard]] Options find(const JobProgress& job, const Sensitivity& sensitivity) const;

    [[nodiscard]] DeviceId device_of(TierSet tier) const;
    void add_caution(const JobProgress& job, Options& fastest_first) const;

    Tiers* tiers_;
    const Estimates* estimates_;
    IdVector<ClassId, std::vector<double>> scores_;  ///< Each tier's mean, as it is now.
    std::map<std::tuple<std::optional<KindId>, ClassId, double, Demand, bool>, Options> known_;
};

}  // namespace berth
