// How fast a run's jobs went where they ran, and so how much work each of them was.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/replay/recorded_slots.hpp"
#include "policies/cluster/device_kinds.hpp"

namespace berth::analysis {

class RecordedSpeeds {
public:
    /// `run` must outlive this.
    explicit RecordedSpeeds(const RunSummary& run);

    /// The time that the job ran, over the slowdown that its slots had then, over its sweep's
    /// learnt factor there, and over what its neighbours cost it. Without `locality_penalty`, it
    /// has its own.
    [[nodiscard]] Seconds work_of(const JobSummary& job,
                                  std::optional<double> locality_penalty = std::nullopt) const;

    /// The sweep's slowdown on each kind of device, over the one that its class's scores give. A
    /// kind on which it was not seen gets the geometric mean of the others.
    [[nodiscard]] IdVector<DeviceId, double> factors_of(const std::string& sweep,
                                                        const DeviceKinds& kinds) const;

private:
    struct Leg {
        LegCluster slots;
        Interconnect links;
        DeviceKinds kinds;
    };

    [[nodiscard]] double slowdown_of(const JobSummary& job, const record::AttemptRow& attempt,
                                     double locality_penalty) const;
    [[nodiscard]] double steady_score(const std::string& job_class,
                                      std::span<const RankSummary> ranks) const;

    const RunSummary* run_;
    IdVector<LegId, Leg> legs_;
    std::map<std::pair<std::string_view, SlotId>, std::map<Time, double>> score_changes_;
    std::map<std::string_view, std::vector<const record::SpeedRow*>> speeds_;  ///< Oldest first.
};

}  // namespace berth::analysis
