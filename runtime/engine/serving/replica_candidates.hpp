// Where a service's variants can run, and what has been learnt of each of them there.
#pragma once

#include "policies/simulation/holds.hpp"
#include "runtime/engine/controller.hpp"
#include "runtime/engine/serving/service_spec.hpp"

namespace berth::runtime {

/// Slots that are alike.
struct SlotKind {
    std::string name;  ///< As in "nvidia-a100-sxm4-40gb" and "cpu-4".
    Pool slots;
    std::size_t count = 0;
    SlotPower power;
    double usd_per_hour = 0;  ///< Unknown if the prices do not name it.
};

/// A [[variant]] table on a kind of slot. The catalogue has a hosting for each, in the same order.
struct ReplicaCandidate {
    std::size_t table = 0;
    std::size_t kind = 0;
    SharedTemplate replica;  ///< The table's, kept to that kind of slot.
    std::size_t slots = 1;   ///< That one job of it holds.

    std::vector<SharedLatencyModel> models;  ///< For each sharing, once it has been profiled.
    int failed_starts = 0;                   ///< In a row.
    Time rests_until = 0;                    ///< After one of those.
    std::string fault;                       ///< Why it has been given up, if it has.

    [[nodiscard]] bool is_usable() const { return !models.empty() && fault.empty(); }
    [[nodiscard]] bool needs_a_profile() const { return models.empty() && fault.empty(); }
};

class ReplicaCandidates {
public:
    /// The spec must outlive it. Throws InputError if the slots cannot hold the variants.
    ReplicaCandidates(const ServiceSpec& spec, const ControllerContext& context);

    [[nodiscard]] const ServiceSpec& spec() const { return *spec_; }
    [[nodiscard]] const VariantTable& table_of(const ReplicaCandidate& candidate) const {
        return spec_->tables[candidate.table];
    }
    [[nodiscard]] const std::string& variant_of(const ReplicaCandidate& candidate) const {
        return spec_->setting.variants[table_of(candidate).deployment.variant];
    }

    /// One job for each offer that needs a profile, as far as `room` goes, and then those that the
    /// file demands and those from `before`, so that no other job takes their slots meanwhile.
    [[nodiscard]] DeploymentPlan survey(std::vector<std::size_t> room,
                                        const DeploymentPlan& before) const;

    /// A service need not wait for a kind of slot that has no room, if the table runs on another.
    /// The second adds a job to profile such an offer, once the lineup leaves it room.
    [[nodiscard]] bool must_be_surveyed(const std::vector<std::size_t>& room) const;
    [[nodiscard]] DeploymentPlan with_late_profiles(DeploymentPlan plan,
                                                    std::vector<std::size_t> room) const;

    /// Once checkpoints have told theirs.
    [[nodiscard]] std::optional<std::string> problem_with_accuracies() const;

    /// With `in_rent`, its "watts" are dollars an hour.
    [[nodiscard]] Catalogue catalogue(bool in_rent) const;

    std::vector<SlotKind> kinds;
    std::vector<ReplicaCandidate> all;
    std::vector<double> accuracies;

private:
    const ServiceSpec* spec_;
};

}  // namespace berth::runtime
