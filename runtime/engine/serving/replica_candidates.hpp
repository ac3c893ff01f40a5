// Where a service's variants can run, and what has been learnt of each of them there.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "policies/simulation/holds.hpp"
#include "runtime/engine/controller.hpp"
#include "runtime/engine/serving/service_spec.hpp"

namespace berth::runtime {

/// The unit of a catalogue's cost rates.
enum class CostUnit : std::uint8_t { watts, usd_per_hour };

/// Slots that are alike.
struct SlotKind {
    std::string name;  ///< As in "nvidia-a100-sxm4-40gb" and "cpu-4".
    Pool slots;
    std::size_t count = 0;
    std::size_t kept_for_jobs = 0;  ///< So many are left to the jobs that use the service.
    SlotPower power;
    double usd_per_hour = 0;  ///< Unknown if the prices do not name the device.
};

/// A [[variant]] table on a kind of slot. The catalogue has a ReplicaConfig for each candidate, in
/// the same order.
struct ReplicaCandidate {
    std::size_t table = 0;
    std::size_t kind = 0;
    SharedTemplate replica;  ///< The table's job, kept to that kind of slot.
    std::size_t parts = 1;   ///< What each job holds; see `parts_per_slot`.

    std::vector<SharedLatencyModel> models;  ///< One for each sharing, once profiled.
    int failed_starts = 0;                   ///< Since a replica last became ready.
    Time retry_at = 0;                       ///< No job is started before this time.
    std::string fault;                       ///< Why the candidate was given up, if it was.

    [[nodiscard]] bool is_usable() const { return !models.empty() && fault.empty(); }
    [[nodiscard]] bool needs_a_profile() const { return models.empty() && fault.empty(); }
};

/// Names replica jobs as in "serve-large-0", with numbers that no job of any leg has had.
class ReplicaNames {
public:
    /// The table must outlive this object.
    explicit ReplicaNames(const JobTable& jobs) : jobs_(&jobs) {}

    [[nodiscard]] JobSpec next_job(const SharedTemplate& replica);

private:
    const JobTable* jobs_;
    std::map<std::string, std::size_t> next_numbers_;  ///< By the template's name.
};

class ReplicaCandidates {
public:
    /// The spec must outlive this object. Throws InputError if the slots cannot hold the variants.
    ReplicaCandidates(const ServiceSpec& spec, const ControllerContext& context);

    [[nodiscard]] const ServiceSpec& spec() const { return *spec_; }
    [[nodiscard]] const VariantTable& table_of(const ReplicaCandidate& candidate) const {
        return spec_->tables[candidate.table];
    }
    [[nodiscard]] const std::string& variant_of(const ReplicaCandidate& candidate) const {
        return spec_->setting.variants[table_of(candidate).deployment.variant];
    }

    /// The plan while the service is being profiled: a job for each candidate that needs a profile,
    /// as far as `room` goes. The jobs that the file demands and those of `before` are kept too, so
    /// that no other job takes their slots meanwhile. `room` counts the free parts of each kind.
    [[nodiscard]] DeploymentPlan survey(std::vector<std::size_t> room,
                                        const DeploymentPlan& before) const;

    /// Whether the service must wait for a profile. It need not wait for a kind of slot that has no
    /// room, if the same table runs on another kind.
    [[nodiscard]] bool must_be_surveyed(const std::vector<std::size_t>& room) const;

    /// Adds a job for each candidate that still needs a profile, where the plan leaves room.
    [[nodiscard]] DeploymentPlan with_late_profiles(DeploymentPlan plan,
                                                    std::vector<std::size_t> room) const;

    /// Why the table or the variant runs nowhere, if all its candidates have been given up.
    [[nodiscard]] std::optional<std::string> fault_of_table(std::size_t table) const;
    [[nodiscard]] std::optional<std::string> fault_of_variant(std::size_t variant) const;

    /// Call it after the survey, when the checkpoints' replicas have stated their accuracies.
    [[nodiscard]] std::optional<std::string> problem_with_accuracies() const;

    [[nodiscard]] Catalogue catalogue(CostUnit unit = CostUnit::watts) const;

    /// The parts of each kind that replicas may have, without the slots that are out of service and
    /// those that other jobs hold.
    [[nodiscard]] std::vector<std::size_t> room(const std::set<SlotId>& set_aside,
                                                const std::set<SlotId>& held = {}) const;

    /// Plans count whole slots, or hundredths of one if any replica takes a fraction.
    std::size_t parts_per_slot = 1;

    std::vector<SlotKind> kinds;
    std::vector<ReplicaCandidate> all;
    std::vector<double> accuracies;

private:
    void add_candidates(std::size_t table, JobFitter& fitter);
    void keep_slots_for(const JobTemplate& user, JobFitter& fitter);
    void require_a_plan(std::size_t slots) const;
    [[nodiscard]] std::optional<std::string> fault_of(const auto& is_among) const;

    const ServiceSpec* spec_;
};

}  // namespace berth::runtime
