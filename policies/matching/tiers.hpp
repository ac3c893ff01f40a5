// Parts a cluster into tiers: sets of slots that are alike to every job, both in speed and in
// whether the job can use them at all.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "policies/cluster/device_kinds.hpp"
#include "policies/matching/timetable.hpp"
#include "policies/placement/demand.hpp"

namespace berth {

class Tiers {
public:
    struct Tier {
        DeviceId device{};
        Slots slots;  ///< Those that are in service.
    };

    /// Both arguments must outlive the tiers, which add pools to the cluster.
    Tiers(Cluster& cluster, const DeviceKinds& devices);

    /// The slots that such a job can use become tiers apart from those that it cannot.
    void note(const Demand& demand);

    /// A slot that has turned slow leaves the tier of its kind.
    void set_slow(SlotId slot, bool is_slow);
    void set_in_service(SlotId slot, bool is_in_service);

    /// Takes in those three, and returns whether the tiers have new numbers. The other calls need
    /// it first.
    bool update();

    /// Whether some job can use more than one tier.
    [[nodiscard]] bool offer_a_choice() const { return offer_a_choice_; }

    /// Whether jobs that could meet can all use the same slots, nearly all of which are of one
    /// tier.
    [[nodiscard]] bool differ_only_by_stragglers() const { return differ_only_by_stragglers_; }

    [[nodiscard]] const std::vector<Tier>& all() const { return tiers_; }
    [[nodiscard]] std::optional<std::size_t> of(SlotId slot) const { return of_slot_[slot]; }
    [[nodiscard]] TierSet usable_by(const Demand& demand) const;

    enum class Fit : std::uint8_t { none, on_one_node, over_nodes };

    /// How the job fits those tiers when they are empty.
    [[nodiscard]] Fit fit(const Demand& demand, TierSet tiers);

    [[nodiscard]] PoolId pool_of(TierSet tiers);

private:
    [[nodiscard]] Demand one_rank_of(const Demand& demand) const;

    [[nodiscard]] bool is_mostly_one(TierSet tiers) const;

    Cluster* cluster_;
    const DeviceKinds* devices_;
    Bytes least_ram_ = unlimited_bytes;
    std::map<Demand, PoolId> usable_;  ///< The slots that can hold each kind of rank.
    std::set<SlotId> slow_;
    std::set<SlotId> out_of_service_;
    bool is_stale_ = true;

    std::vector<Tier> tiers_;
    IdVector<SlotId, std::optional<std::uint8_t>> of_slot_;
    bool offer_a_choice_ = false;
    bool differ_only_by_stragglers_ = true;
    std::map<std::pair<Demand, TierSet>, Fit> fits_;
    std::map<TierSet, PoolId> pools_;
};

}  // namespace berth
