#include "analysis/costs/run_costs.hpp"

#include <set>

#include "analysis/costs/meter_notes.hpp"
#include "analysis/costs/metric_summary.hpp"
#include "analysis/costs/old_secrets.hpp"
#include "analysis/costs/step_summary.hpp"
#include "analysis/pricing/devices.hpp"
#include "base/heap.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

std::string_view priced_as(const record::SlotRow& slot) {
    return slot.is_gpu() ? std::string_view(slot.device) : cpu_price_name;
}

/// What holding slots costs, beside the energy that they draw.
class Holdings {
public:
    explicit Holdings(const RunCosts& costs) : has_embodied_(costs.pricing.has_embodied()) {
        for (const record::SlotRow& slot : costs.summary.slots) {
            const Pricing& pricing = costs.pricing.of(slot.leg);
            slots_.add({{.per_hour = hourly_rent(slot, pricing.cloud_prices)}, pricing.embodied});
        }
    }

    [[nodiscard]] Charge of(SlotId slot, Seconds seconds) const {
        const auto& [rent, embodied] = slots_[slot];
        return {.cloud = rent.of(seconds),
                .embodied_kg = embodied ? embodied->kg_for(seconds) : unknown};
    }

    [[nodiscard]] Charge of_nothing() const { return {.embodied_kg = has_embodied_ ? 0 : unknown}; }

private:
    struct SlotTerms {
        CloudPrice rent;
        std::optional<Embodied> embodied;
    };

    bool has_embodied_;
    IdVector<SlotId, SlotTerms> slots_;
};

void charge_job(JobId id, const Holdings& holdings, RunCosts& costs) {
    const JobSummary& job = costs.summary.jobs[id];
    for (const record::AttemptRow& attempt : job.attempts) {
        Charge charge{std::fmin(attempt.end, costs.summary.run.end) - attempt.start};
        for (const RankSummary& rank : job.ranks_of(attempt.attempt)) {
            charge += holdings.of(rank.slot, rank.slot_seconds);
            charge.energy +=
                costs.energy.of_rank(id, static_cast<std::size_t>(&rank - job.ranks.data()));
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
    costs.total.energy.gpu.measured += costs.energy.divided;
    costs.total.energy.gpu.estimated -= costs.energy.divided;
    if (costs.pricing.per() == "run") costs.total.units = 1;
}

std::vector<Assumption> assumptions_of(const PricedLegs& part, const RunCosts& costs) {
    std::vector<Assumption> notes = part.pricing.assumptions(part.footprint);
    std::set<std::string> rents;
    for (const record::SlotRow& slot : costs.summary.slots) {
        if (&costs.pricing.of(slot.leg) != &part.pricing) continue;
        rents.insert(describe_price(part.pricing.cloud_prices, priced_as(slot)));
    }
    for (const std::string& rent : rents) notes.push_back({"cloud", rent});
    return notes;
}

void note_use(const RunUse& use, std::vector<Assumption>& notes) {
    if (use.jobs_with_neighbours > 0) {
        notes.push_back(
            {"sharing",
             counted(use.jobs_with_neighbours, "job") +
                 " shared slots, whose energy and rent are divided at each moment by the "
                 "fractions asked for, so a job's part of a GPU's energy is estimated"});
    }
    if (std::isnan(use.busy())) return;
    notes.push_back(use.has_gpus ? Assumption{"GPU use",
                                              "the measured share of the time in which any job's "
                                              "kernel ran; the total counts idle GPUs as 0"}
                                 : Assumption{"CPU use",
                                              "measured CPU time, over that of the slots' threads; "
                                              "the total counts idle slots as 0"});
}

std::vector<Assumption> assumptions_of(const RunCosts& costs) {
    std::vector<std::vector<Assumption>> of_parts;
    for (const PricedLegs& part : costs.pricing.parts()) {
        of_parts.push_back(assumptions_of(part, costs));
    }
    std::vector<Assumption> notes = costs.pricing.merge(of_parts);
    notes.push_back({"cloud",
                     "pre-emptible to on-demand, instead of electricity; the total rents every "
                     "slot for the whole run"});
    if (costs.gap) notes.push_back({"gap", *costs.gap});
    for (Assumption& note : meter_notes(costs)) notes.push_back(std::move(note));
    note_use(costs.use, notes);
    return notes;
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
                  const PowerLimits& limits, Steps steps, record::Particulars particulars) {
    RunSummary summary = summarise(record, particulars);
    release_free_memory();
    RunPricing pricing(record, summary, overrides);
    RunCosts costs{std::move(summary), std::move(pricing)};
    RunSummary& run = costs.summary;
    for (const record::RunRow& leg : run.legs) {
        if (!costs.gap) costs.gap = costs.pricing.of(leg.leg).describe_gap({leg.start, leg.end});
    }

    // Format 3 has never held a secret, but a resumed run keeps the rows of its earlier legs.
    if (run.legs.begin()->old_format != 0) {
        for (JobSummary& job : run.jobs) mask_old_secrets(job);
    }
    if (steps == Steps::read) summarise_steps(record, run);
    summarise_metrics(record, run);
    costs.use = use_of(record, run);
    release_free_memory();
    costs.energy = charge_energy(record, run, costs.pricing, limits);
    release_free_memory();
    add_up(Holdings(costs),
           steps == Steps::read ? count_units(record, run, costs.pricing.per())
                                : IdVector<JobId, double>(run.jobs.size(), unknown),
           costs);
    costs.pricing.weigh(costs.energy.legs, costs.total.energy.footprint);
    costs.assumptions = assumptions_of(costs);
    return costs;
}

}  // namespace berth::analysis
