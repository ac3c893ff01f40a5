// Learns how fast each kind of job is on each kind of device, and how long its members are.
//
// A step's time, like a member's whole time, is an unknown baseline x the slowdown on its device.
// The scores of the job's class are the prior for those slowdowns. Evidence moves them as far as it
// outweighs the scatter among members on one device, so siblings that differ in size mislead
// little.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "policies/cluster/device_kinds.hpp"
#include "policies/learning/observations.hpp"
#include "policies/ordering/size_model.hpp"

namespace berth {

class SpeedLearner {
public:
    /// The devices must outlive the learner.
    SpeedLearner(const DeviceKinds& devices, const std::vector<PastSpeed>& past);

    /// Whom a sample is of. Its times are those that a typical slot of the device would have given.
    struct Member {
        JobId job{};
        SizeGroup group;
        ClassId job_class{};
    };

    /// These two return the slowdowns that have moved enough to matter.
    [[nodiscard]] std::vector<SpeedLearnt> observe_step(const Member& member, DeviceId device,
                                                        std::uint32_t phase, Seconds step);

    /// With no device, the member ran on several, or beside others, and `time` is its work.
    [[nodiscard]] std::vector<SpeedLearnt> observe_end(const Member& member,
                                                       std::optional<DeviceId> device, Seconds time,
                                                       std::optional<Seconds> estimate);

    /// The group's slowdown on the device, over the one that its class's scores give.
    [[nodiscard]] double factor(const SizeGroup& group, ClassId job_class, DeviceId device) const;
    [[nodiscard]] bool knows(const SizeGroup& group) const { return find(group) != nullptr; }
    [[nodiscard]] bool has_seen(const SizeGroup& group, DeviceId device) const;

    /// A member's work: its estimate, corrected by how its siblings' turned out, or else theirs.
    [[nodiscard]] std::optional<Seconds> length(const SizeGroup& group, ClassId job_class,
                                                std::optional<Seconds> estimate) const;

private:
    struct Sample {
        JobId job{};
        double log_time = 0;
        double windows = 1;
    };
    /// The latest members' samples on each device. Those of no one device are last.
    using Samples = std::map<std::size_t, std::deque<Sample>>;

    struct Belief {
        ClassId job_class{};
        std::vector<double> log_factors;
        std::optional<double> log_length;
        std::optional<double> log_over_estimate;
    };
    struct Group {
        std::map<std::uint32_t, Samples> steps;  ///< By phase.
        std::map<std::uint32_t, std::size_t> windows;
        Samples times;
        Samples times_over_estimates;
        mutable std::optional<Belief> belief;
        std::vector<double> published;
    };
    class Fit;

    [[nodiscard]] const Group* find(const SizeGroup& group) const;
    [[nodiscard]] const Belief& belief_of(const Group& group, KindId kind, ClassId job_class) const;
    [[nodiscard]] std::vector<SpeedLearnt> publish(const Member& member);

    const DeviceKinds* devices_;
    DeviceId reference_{};  ///< The kind whose score is nearest to 1, for which estimates are made.
    std::map<KindId, Samples> past_;
    std::map<SizeGroup, Group> groups_;
    mutable std::map<KindId, Group> unseen_groups_;  ///< For kinds that only the past knows.
};

}  // namespace berth
