#include "runtime/engine/tuning/trial_costs.hpp"

#include <cmath>
#include <set>

#include <fmt/format.h>

#include "analysis/costs/run_costs.hpp"
#include "record/rows/slot_row.hpp"

namespace berth::runtime {

TrialCosts::TrialCosts(std::string unit, Study& study, const Cluster& cluster,
                       const analysis::Pricing& pricing, Time now)
    : unit_(std::move(unit)), study_(&study) {
    if (unit_ == "joules" || unit_ == "usd" || unit_ == "co2") {
        if (const auto gpu = analysis::unmeterable_gpu(cluster)) {
            throw InputError(fmt::format(
                "the study's cost is {}, but {}; leave that GPU out, or count the cost in seconds",
                unit_, *gpu));
        }
        ledger_.emplace(pricing.tariff, cluster, analysis::LiveLedger::Detail::jobs);
    }
    if (const auto gap = pricing.describe_gap({now, now + 1});
        gap && ledger_ && unit_ != "joules") {
        throw InputError(*gap);
    }
    if (unit_ != "seconds" && unit_ != "cloud_usd") return;
    for (const SlotId id : cluster.slots.ids()) {
        const record::SlotRow slot = record::slot_row(cluster, id);
        const double rent =
            analysis::hourly_rent(slot, pricing.cloud_prices).high_usd / seconds_per_hour;
        if (std::isnan(per_second_[per_second_.add(unit_ == "seconds" ? 1 : rent)])) {
            throw InputError(
                fmt::format("the study's cost is cloud_usd, but {} has no price; give "
                            "--cloud-prices a table that has one",
                            slot.device));
        }
    }
}

void TrialCosts::add(const record::Row& row) {
    if (ledger_) ledger_->add(row);
}

void TrialCosts::start(TrialId trial, const Slots& slots, Time now) {
    if (per_second_.empty()) return;
    charge_those_on(slots, now);
    rents_[trial] = {slots, now};
    for (const SlotId slot : slots) tenants_[slot].push_back(trial);
}

void TrialCosts::charge(TrialId trial, Rent& held, Time now) {
    double per_second = 0;
    for (const SlotId slot : held.slots) {
        per_second += per_second_[slot] / static_cast<double>(tenants_[slot].size());
    }
    study_->charge(trial, per_second * std::max(0.0, now - std::exchange(held.charged_to, now)));
}

void TrialCosts::charge_those_on(const Slots& slots, Time now) {
    std::set<TrialId> trials;
    for (const SlotId slot : slots) trials.insert(tenants_[slot].begin(), tenants_[slot].end());
    for (const TrialId trial : trials) charge(trial, rents_.at(trial), now);
}

void TrialCosts::on_report(TrialId trial, const ReportLine& line) {
    const std::optional<double> sum = is_reported() ? line.metric(unit_) : std::nullopt;
    if (!sum || !std::isfinite(*sum)) return;
    const Trial& known = study_->trials()[trial];
    study_->charge(trial, std::max(0.0, *sum - known.own_cost()));
}

void TrialCosts::end(TrialId trial, Time now) {
    const auto ended = rents_.find(trial);
    if (ended == rents_.end()) return;
    charge_those_on(ended->second.slots, now);
    for (const SlotId slot : ended->second.slots) std::erase(tenants_[slot], trial);
    rents_.erase(ended);
}

void TrialCosts::settle(Time now, const std::map<JobId, TrialId>& trials) {
    for (auto& [trial, held] : rents_) charge(trial, held, now);
    if (!ledger_) return;
    ledger_->settle(now, [&](JobId job, double joules, const Footprint& footprint) {
        const double priced = unit_ == "usd" ? footprint.electricity_usd : footprint.co2_kg;
        const double cost = unit_ == "joules" ? joules : priced;
        // Past the end of a file of rates, a budget can no longer be kept.
        if (std::isnan(cost)) study_->call_budget_spent();
        if (!std::isnan(cost)) study_->charge(trials.at(job), cost);
    });
    if (ledger_->fault()) study_->call_budget_spent();
}

}  // namespace berth::runtime
