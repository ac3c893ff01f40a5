// The kinds of device in a cluster. A sweep is taken to run alike on all the slots of one kind.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "policies/cluster/scores.hpp"

namespace berth {

struct DeviceKind {
    std::string name;  ///< The GPU's, or else the processor's.
    Slots slots;
    IdVector<ClassId, double> scores;  ///< The geometric means over its slots.
    double score = 1;                  ///< That of the class `mixed`.
};

/// Slots are of one kind if they have one name, and scores that are near each other in every class.
/// A GPU that is far slower than others of its model is thus a kind of its own.
class DeviceKinds {
public:
    DeviceKinds(const Cluster& cluster, const Scores& scores);

    [[nodiscard]] DeviceId of(SlotId slot) const { return of_slot_[slot]; }
    [[nodiscard]] const DeviceKind& operator[](DeviceId id) const { return kinds_[id]; }
    [[nodiscard]] IdRange<DeviceId> ids() const { return kinds_.ids(); }
    [[nodiscard]] std::size_t size() const { return kinds_.size(); }

    /// The kind here that stands for one of another allocation: of that name, and nearest in score.
    [[nodiscard]] std::optional<DeviceId> find(std::string_view name, double score) const;

private:
    IdVector<DeviceId, DeviceKind> kinds_;
    IdVector<SlotId, DeviceId> of_slot_;
};

/// How many times its estimate a kind of job took on a kind of device, in an earlier run or leg.
struct PastSpeed {
    KindId kind{};
    std::string device;  ///< With `score`, as DeviceKinds::find takes them.
    double score = 1;
    double slowdown = 1;
};

}  // namespace berth
