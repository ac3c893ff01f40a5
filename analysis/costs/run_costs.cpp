#include "analysis/costs/run_costs.hpp"

#include <set>

#include "analysis/costs/meter_notes.hpp"
#include "analysis/costs/old_secrets.hpp"
#include "analysis/costs/step_summary.hpp"
#include "analysis/pricing/devices.hpp"

namespace berth::analysis {
namespace {

std::string_view priced_as(const record::SlotRow& slot) {
    return slot.is_gpu() ? std::string_view(slot.device) : cpu_price_name;
}

/// What holding slots costs, beside the energy that they draw.
class Holdings {
public:
    explicit Holdings(const RunCosts& costs) : embodied_(costs.pricing.embodied) {
        for (const record::SlotRow& slot : costs.summary.slots) {
            rents_.add({.per_hour = hourly_rent(slot, costs.pricing.cloud_prices)});
        }
    }

    [[nodiscard]] Charge of(SlotId slot, Seconds seconds) const {
        return {.cloud = rents_[slot].of(seconds),
                .embodied_kg = embodied_ ? embodied_->kg_for(seconds) : unknown};
    }

    [[nodiscard]] Charge of_nothing() const { return {.embodied_kg = embodied_ ? 0 : unknown}; }

private:
    std::optional<Embodied> embodied_;
    IdVector<SlotId, CloudPrice> rents_;
};

void charge_job(JobId id, const Holdings& holdings, RunCosts& costs) {
    const JobSummary& job = costs.summary.jobs[id];
    for (const record::AttemptRow& attempt : job.attempts) {
        Charge charge{std::fmin(attempt.end, costs.summary.run.end) - attempt.start};
        for (const RankSummary& rank : job.ranks_of(attempt.attempt)) {
            charge += holdings.of(rank.slot, rank.held.length());
            charge.energy +=
                costs.energy.ranks[id][static_cast<std::size_t>(&rank - job.ranks.data())];
        }
        costs.jobs[id] += charge;
        if (!job.was_wasted(attempt)) continue;
        costs.wasted += charge;
        ++costs.wasted_attempts;
    }
}

void add_up(const Holdings& holdings, const IdVector<JobId, double>& units, RunCosts& costs) {
    const RunSummary& run = costs.summary;
    costs.jobs = IdVector<JobId, Charge>(run.jobs.size(), holdings.of_nothing());
    costs.wasted = holdings.of_nothing();
    costs.idle.energy = costs.energy.unallocated;
    costs.idle.energy += costs.energy.other;
    costs.not_held = holdings.of_nothing();
    costs.not_held.energy = costs.energy.not_held;

    costs.total = {run.seconds(), costs.idle.energy};
    for (const record::SlotRow& slot : run.slots) {
        costs.total += holdings.of(slot.slot, run.legs[slot.leg].end - run.legs[slot.leg].start);
    }
    costs.idle.embodied_kg = costs.total.embodied_kg;
    for (const JobId id : run.jobs.ids()) {
        charge_job(id, holdings, costs);
        costs.jobs[id].units = units[id];
        costs.total.energy += costs.jobs[id].energy;
        costs.total.units += units[id];
        costs.idle.embodied_kg -= costs.jobs[id].embodied_kg;
    }
    if (costs.pricing.per == "run") costs.total.units = 1;
}

void note_cloud_prices(RunCosts& costs) {
    std::set<std::string> notes;
    for (const record::SlotRow& slot : costs.summary.slots) {
        notes.insert(describe_price(costs.pricing.cloud_prices, priced_as(slot)));
    }
    for (const std::string& note : notes) costs.assumptions.push_back({"cloud", note});
    costs.assumptions.push_back({"cloud",
                                 "pre-emptible to on-demand, instead of electricity; the total "
                                 "rents every slot for the whole run"});
}

}  // namespace

Charge& Charge::operator+=(const Charge& other) {
    seconds += other.seconds;
    energy += other.energy;
    cloud += other.cloud;
    embodied_kg += other.embodied_kg;
    units += other.units;
    return *this;
}

Footprint Charge::footprint() const {
    return energy.footprint.times(energy.total().is_unknown() ? unknown : 1);
}

double Charge::device_joules() const {
    return energy.total().is_unknown() ? unknown : to_joules(energy.total().total());
}

CloudCost hourly_rent(const record::SlotRow& slot, const std::vector<CloudPrice>& prices) {
    const CloudPrice* price = find_price(prices, priced_as(slot));
    if (price == nullptr) return {unknown, unknown};
    return price->of(seconds_per_hour * (slot.is_gpu() ? slot.board_share : slot.cpu_threads));
}

RunCosts costs_of(const record::RecordReader& record, const Site& overrides,
                  const PowerLimits& limits) {
    RunSummary summary = summarise(record);
    std::vector<record::SiteRow> site = record.all<record::SiteRow>();
    std::erase_if(site, [&](const record::SiteRow& row) { return row.leg != summary.run.leg; });
    Pricing pricing(Site::from_rows(site).under(overrides), summary.span());
    RunCosts costs{std::move(summary), std::move(pricing)};
    RunSummary& run = costs.summary;
    for (const record::RunRow& leg : run.legs) {
        if (!costs.gap) costs.gap = costs.pricing.describe_gap({leg.start, leg.end});
    }

    for (JobSummary& job : run.jobs) mask_old_secrets(job);
    summarise_steps(record, run.jobs);
    summarise_metrics(record, run.jobs);
    costs.energy = charge_energy(record, run, costs.pricing.tariff, limits);
    add_up(Holdings(costs), count_units(record, run.jobs, costs.pricing.per), costs);

    costs.assumptions = costs.pricing.assumptions(costs.total.energy.footprint);
    if (costs.gap) costs.assumptions.push_back({"gap", *costs.gap});
    note_cloud_prices(costs);
    for (Assumption& note : meter_notes(costs)) costs.assumptions.push_back(std::move(note));
    return costs;
}

}  // namespace berth::analysis
