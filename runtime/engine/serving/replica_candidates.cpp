#include "runtime/engine/serving/replica_candidates.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/costs/run_costs.hpp"
#include "analysis/pricing/slot_power.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "policies/mixing/catalogue.hpp"
#include "record/rows/slot_row.hpp"

namespace berth::runtime {
namespace {

std::string kind_name(const Slot& slot) {
    if (!slot.gpu) return fmt::format("cpu-{}", slot.cores);
    return lower_case(fmt::format("{}", fmt::join(split(slot.gpu->name, " ,-"), "-")));
}

std::vector<SlotKind> kinds_in(const Cluster& cluster, const analysis::Pricing& pricing) {
    std::vector<SlotKind> kinds;
    for (const SlotId id : cluster.slots.ids()) {
        const std::string name = kind_name(cluster.slots[id]);
        auto kind = std::ranges::find(kinds, name, &SlotKind::name);
        if (kind == kinds.end()) {
            kind = kinds.insert(
                kind,
                {name, Pool(cluster.slots.size()), 0, 0, analysis::power_of(cluster.slots[id]),
                 analysis::hourly_rent(record::slot_row(cluster, id), pricing.cloud_prices)
                     .high_usd});
        }
        kind->slots[id] = true;
        ++kind->count;
    }
    return kinds;
}

SharedTemplate replica_on(const SlotKind& kind, JobTemplate job) {
    job.name = "serve-" + job.name;
    job.needs.slots = kind.slots;
    job.after.clear();  // the service waits for those jobs
    return std::make_shared<const JobTemplate>(std::move(job));
}

double item_rate(const LatencyModel& model, std::size_t replicas) {
    return static_cast<double>(replicas) * model.best_within(never).items_per_second;
}

/// The sharing that gets most out of a slot has the full cost rate, and others less in proportion.
std::vector<Sharing> sharings_of(const std::vector<std::size_t>& counts,
                                 const std::vector<SharedLatencyModel>& models,
                                 double full_cost_rate) {
    double highest = 0;
    for (std::size_t i = 0; i < counts.size(); ++i) {
        highest = std::max(highest, item_rate(*models[i], counts[i]));
    }
    std::vector<Sharing> sharings;
    sharings.reserve(counts.size());
    for (std::size_t i = 0; i < counts.size(); ++i) {
        sharings.push_back(
            {counts[i], models[i], full_cost_rate * item_rate(*models[i], counts[i]) / highest});
    }
    return sharings;
}

/// Fractions that add up to less than several slots need not fit them, unless each divides one.
std::size_t parts_of(const Demand& demand, const SlotKind& kind, std::size_t parts_per_slot) {
    constexpr double rounding = 1e-6;
    if (!demand.is_fractional()) return demand.slots * parts_per_slot;
    if (kind.count > 1)
        return parts_per_slot / static_cast<std::size_t>(1 / demand.fraction + rounding);
    return static_cast<std::size_t>(
        std::ceil(demand.fraction * static_cast<double>(parts_per_slot) - rounding));
}

}  // namespace

JobSpec ReplicaNames::next_job(const SharedTemplate& replica) {
    std::size_t& number = next_numbers_[replica->name];
    for (;;) {
        std::string name = fmt::format("{}-{}", replica->name, number++);
        if (!jobs_->has_had(name)) return {std::move(name), replica, {}, true};
    }
}

ReplicaCandidates::ReplicaCandidates(const ServiceSpec& spec, const ControllerContext& context)
    : kinds(kinds_in(context.cluster, context.pricing)), accuracies(spec.accuracies), spec_(&spec) {
    constexpr std::size_t hundredths = 100;
    for (const VariantTable& table : spec.tables) {
        if (table.replica->gpu_fraction < 1) parts_per_slot = hundredths;
    }
    for (std::size_t table = 0; table < spec.tables.size(); ++table) {
        add_candidates(table, context.fitter);
    }
    for (const JobKind& jobs : context.jobs.kinds()) {
        const JobTemplate& job = *jobs.job_template;
        if (job.needs.request.awaits_service) keep_slots_for(job, context.fitter);
    }
    require_a_plan(context.cluster.slots.size());
}

void ReplicaCandidates::add_candidates(std::size_t table, JobFitter& fitter) {
    const JobTemplate& variant = *spec_->tables[table].replica;
    const Demand demand = fitter.fit(variant).demand;
    const std::size_t before = all.size();
    for (std::size_t kind = 0; kind < kinds.size(); ++kind) {
        if (!fitter.could_run_on(kinds[kind].slots, demand)) continue;
        if (spec_->minimizes_rent && std::isnan(kinds[kind].usd_per_hour)) {
            throw InputError(
                fmt::format("the service minimizes cloud_usd, but {} has no price; give "
                            "--cloud-prices a table that has one",
                            kinds[kind].name));
        }
        ReplicaCandidate& candidate =
            all.emplace_back(ReplicaCandidate{table, kind, replica_on(kinds[kind], variant),
                                              parts_of(demand, kinds[kind], parts_per_slot)});
        // A batch takes every slot whatever its speed, so none need be profiled first.
        if (spec_->batch) {
            candidate.models = {
                std::make_shared<LatencyModel>(std::vector<LatencyModel::Row>{{1, {1}}})};
        }
    }
    if (all.size() == before) variant.reject("needs several slots that are alike");
}

/// Replicas outrank other jobs, and would otherwise leave none of their users a place to run.
void ReplicaCandidates::keep_slots_for(const JobTemplate& user, JobFitter& fitter) {
    const Demand demand = fitter.fit(user).demand;
    SlotKind* chosen = nullptr;
    std::pair<bool, std::size_t> best;
    for (std::size_t i = 0; i < kinds.size(); ++i) {
        const std::pair merit(std::ranges::count(all, i, &ReplicaCandidate::kind) == 0,
                              kinds[i].count);
        if (merit <= best || !fitter.could_run_on(kinds[i].slots, demand)) continue;
        chosen = &kinds[i];
        best = merit;
    }
    if (chosen == nullptr) user.reject("uses the service, and so needs slots that are alike");
    chosen->kept_for_jobs = std::max(chosen->kept_for_jobs, demand.slots);
}

void ReplicaCandidates::require_a_plan(std::size_t slots) const {
    constexpr std::size_t enough = 1000;
    Catalogue on_paper = catalogue();
    for (ReplicaConfig& config : on_paper.configs) {
        config.sharings.clear();
        for (const std::size_t replicas : spec_->tables[config.deployment].sharings) {
            config.sharings.push_back({replicas});
        }
    }
    if (!deployment_plans(on_paper, enough).empty()) return;
    const bool has_users = std::ranges::max(kinds, {}, &SlotKind::kept_for_jobs).kept_for_jobs > 0;
    spec_->tables.back().replica->where.reject(fmt::format(
        "the variants' replicas do not fit on {}{}; {}lower replicas, {}, or use more slots "
        "(--slots-per-node)",
        counted(slots, "slot"), has_users ? " beside a job that uses the service" : "",
        has_users ? "give such jobs gpus_per_rank = 0 on nodes with GPUs, " : "",
        spec_->is_language_model() ? "make gpus_per_rank a fraction" : "raise replicas_per_slot"));
}

std::vector<std::size_t> ReplicaCandidates::room(const std::set<SlotId>& set_aside,
                                                 const std::set<SlotId>& held) const {
    std::vector<std::size_t> parts;
    for (const SlotKind& kind : kinds) {
        const auto is_its = [&](SlotId slot) { return kind.slots[slot]; };
        const auto is_taken = [&](SlotId slot) {
            return is_its(slot) && !set_aside.contains(slot);
        };
        const auto lost = static_cast<std::size_t>(std::ranges::count_if(set_aside, is_its));
        const auto taken = static_cast<std::size_t>(std::ranges::count_if(held, is_taken));
        const std::size_t unavailable = lost + std::max(taken, kind.kept_for_jobs);
        parts.push_back((kind.count - std::min(kind.count, unavailable)) * parts_per_slot);
    }
    return parts;
}

std::optional<std::string> ReplicaCandidates::fault_of(const auto& is_among) const {
    std::optional<std::string> fault;
    for (const ReplicaCandidate& candidate : all | std::views::filter(is_among)) {
        if (candidate.fault.empty()) return std::nullopt;
        fault = fault.value_or(candidate.fault);
    }
    return fault;
}

std::optional<std::string> ReplicaCandidates::fault_of_table(std::size_t table) const {
    return fault_of([&](const ReplicaCandidate& candidate) { return candidate.table == table; });
}

std::optional<std::string> ReplicaCandidates::fault_of_variant(std::size_t variant) const {
    return fault_of([&](const ReplicaCandidate& candidate) {
        return table_of(candidate).deployment.variant == variant;
    });
}

DeploymentPlan ReplicaCandidates::survey(std::vector<std::size_t> room,
                                         const DeploymentPlan& before) const {
    DeploymentPlan plan(all.size());
    std::vector<std::size_t> replicas(spec_->tables.size());
    const auto add_a_job = [&](std::size_t i) {
        if (room[all[i].kind] < all[i].parts) return false;
        room[all[i].kind] -= all[i].parts;
        replicas[all[i].table] += table_of(all[i]).sharings.back();
        ++plan[i].jobs;
        return true;
    };
    bool is_first = true;
    for (std::size_t i = 0; i < all.size(); ++i) {
        if (!all[i].needs_a_profile()) continue;
        if (!add_a_job(i) && is_first) plan[i].jobs = 1;  // the job waits for a slot
        is_first = false;
    }
    for (std::size_t i = 0; i < all.size(); ++i) {
        while (all[i].fault.empty() &&
               replicas[all[i].table] < table_of(all[i]).deployment.fewest && add_a_job(i)) {
        }
    }
    for (std::size_t i = 0; i < all.size(); ++i) {
        if (all[i].is_usable() && before[i].jobs > 0 && plan[i].jobs == 0) add_a_job(i);
    }
    return plan;
}

bool ReplicaCandidates::must_be_surveyed(const std::vector<std::size_t>& room) const {
    return std::ranges::any_of(all, [&](const ReplicaCandidate& candidate) {
        const auto stands_in = [&](const ReplicaCandidate& other) {
            return other.table == candidate.table && other.is_usable();
        };
        return candidate.needs_a_profile() &&
               (room[candidate.kind] >= candidate.parts || std::ranges::none_of(all, stands_in));
    });
}

DeploymentPlan ReplicaCandidates::with_late_profiles(DeploymentPlan plan,
                                                     std::vector<std::size_t> room) const {
    for (std::size_t i = 0; i < all.size(); ++i) {
        std::size_t& left = room[all[i].kind];
        left -= std::min(left, plan[i].jobs * all[i].parts);
    }
    for (std::size_t i = 0; i < all.size(); ++i) {
        if (!all[i].needs_a_profile() || room[all[i].kind] < all[i].parts) continue;
        room[all[i].kind] -= all[i].parts;
        plan[i].jobs = 1;
    }
    return plan;
}

std::optional<std::string> ReplicaCandidates::problem_with_accuracies() const {
    const std::optional<double> floor = spec_->goal.floor;
    for (std::size_t i = 0; i < accuracies.size(); ++i) {
        if (!std::isnan(accuracies[i]) || (!floor && accuracies.size() == 1)) continue;
        return fmt::format(
            "the checkpoint of variant \"{}\" was saved in mid-epoch, with no accuracy; give the "
            "variant one",
            spec_->setting.variants[i]);
    }
    const double best = std::ranges::max(accuracies);
    if (!floor || *floor <= best) return std::nullopt;
    return fmt::format("accuracy_floor is {}, but the best variant's accuracy is {:.4g}; lower it",
                       *floor, best);
}

Catalogue ReplicaCandidates::catalogue(CostUnit unit) const {
    Catalogue catalogue{.accuracies = accuracies};
    std::ranges::replace_if(
        catalogue.accuracies, [](double accuracy) { return std::isnan(accuracy); }, 1);
    catalogue.slots = room({});
    for (const VariantTable& table : spec_->tables) {
        Deployment& deployment = catalogue.deployments.emplace_back(table.deployment);
        if (fault_of_table(catalogue.deployments.size() - 1)) deployment.fewest = 0;
    }
    for (const ReplicaCandidate& candidate : all) {
        const SlotKind& kind = kinds[candidate.kind];
        const auto slots =
            static_cast<double>(candidate.parts) / static_cast<double>(parts_per_slot);
        // A rented slot costs the same whether it is busy or idle.
        const bool is_rent = unit == CostUnit::usd_per_hour;
        const double idle_cost_rate = is_rent ? kind.usd_per_hour : kind.power.idle_watts;
        const double busy_cost_rate = is_rent ? 0 : kind.power.busy_watts - kind.power.idle_watts;
        ReplicaConfig& config = catalogue.configs.emplace_back(ReplicaConfig{
            candidate.table, candidate.kind, candidate.parts, slots * idle_cost_rate});
        if (!candidate.is_usable()) continue;
        config.sharings =
            sharings_of(table_of(candidate).sharings, candidate.models, slots * busy_cost_rate);
    }
    return catalogue;
}

}  // namespace berth::runtime
